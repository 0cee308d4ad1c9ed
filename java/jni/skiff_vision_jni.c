// The native methods of skiff.vision.Native, each a call of skiff/c_vision.h.
//
// An item of an answer crosses as its text and as arrays of numbers. Doubles hold every field
// exactly.
#include <skiff/c_vision.h>

#include "conversions.h"
#include "skiff_Native.h"
#include "skiff_vision_Native.h"

#define METHOD(type, name, ...) \
  JNIEXPORT type JNICALL Java_skiff_vision_Native_##name(JNIEnv* env, jclass native, ##__VA_ARGS__)

#define COUNT(array) (sizeof(array) / sizeof *(array))

static jdoubleArray numbers_to_java(JNIEnv* env, const double* numbers, size_t count) {
  jdoubleArray array = (*env)->NewDoubleArray(env, (jsize)count);
  if (array != NULL) (*env)->SetDoubleArrayRegion(env, array, 0, (jsize)count, numbers);
  return array;
}

/// For structures of floats alone: points and key points.
static jfloatArray floats_to_java(JNIEnv* env, const void* floats, size_t bytes) {
  const jsize count = (jsize)(bytes / sizeof(float));
  jfloatArray array = (*env)->NewFloatArray(env, count);
  if (array != NULL && count > 0) (*env)->SetFloatArrayRegion(env, array, 0, count, floats);
  return array;
}

static jfloatArray corners_to_java(JNIEnv* env, const skiff_point* corners) {
  return floats_to_java(env, corners, corners != NULL ? 4 * sizeof *corners : 0);
}

METHOD(void, probe) {}

METHOD(jint, wrap, jint format, jint width, jint height, jobject data, jint row_stride, jint range,
       jlongArray place) {
  skiff_image* image;
  const skiff_status status = skiff_image_wrap(format, width, height, address(env, data),
                                               capacity(env, data), row_stride, range, &image);
  return store(env, status, image, place);
}

METHOD(jint, wrapYuv420, jint width, jint height, jobject y, jobject u, jobject v,
       jintArray strides, jint range, jlongArray place) {
  jint stride[6];
  (*env)->GetIntArrayRegion(env, strides, 0, COUNT(stride), stride);
  const skiff_plane planes[] = {{address(env, y), capacity(env, y), stride[0], stride[1]},
                                {address(env, u), capacity(env, u), stride[2], stride[3]},
                                {address(env, v), capacity(env, v), stride[4], stride[5]}};
  skiff_image* image;
  const skiff_status status = skiff_image_wrap_yuv420(width, height, planes, range, &image);
  return store(env, status, image, place);
}

METHOD(jint, width, jlong image) { return skiff_image_width(pointer(image)); }
METHOD(jint, height, jlong image) { return skiff_image_height(pointer(image)); }

METHOD(jint, rotate, jlong image, jint degrees, jlongArray place) {
  skiff_image* rotated;
  const skiff_status status = skiff_image_rotate(pointer(image), degrees, &rotated);
  return store(env, status, rotated, place);
}

METHOD(jint, straighten, jlong image, jfloatArray corners, jlongArray place) {
  jfloat xy[8];
  (*env)->GetFloatArrayRegion(env, corners, 0, COUNT(xy), xy);
  const skiff_point points[] = {{xy[0], xy[1]}, {xy[2], xy[3]}, {xy[4], xy[5]}, {xy[6], xy[7]}};
  skiff_image* straightened;
  const skiff_status status = skiff_image_straighten(pointer(image), points, &straightened);
  return store(env, status, straightened, place);
}

METHOD(jint, flatten, jlong image, jboolean is_premultiplied, jlongArray place) {
  skiff_image* flattened;
  const skiff_status status = skiff_image_flatten(pointer(image), is_premultiplied, &flattened);
  return store(env, status, flattened, place);
}

METHOD(jint, rgb, jlong image, jlongArray place) {
  skiff_tensor* pixels;
  const skiff_status status = skiff_image_rgb(pointer(image), &pixels);
  return store(env, status, pixels, place);
}

METHOD(jint, preprocess, jlong image, jobject settings, jint count, jlongArray place) {
  const char** texts = list_texts(env, settings, count);
  if (texts == NULL) return skiff_Native_NO_MEMORY;
  skiff_tensor* input;
  const skiff_status status = skiff_image_preprocess(pointer(image), texts, &input);
  free((void*)texts);
  return store(env, status, input, place);
}

METHOD(void, destroyImage, jlong image, jobject alive) { skiff_image_destroy(pointer(image)); }

static skiff_status create_task(jint kind, const jlong models[3], const char* const* settings,
                                const skiff_options* options, skiff_task** task) {
  const skiff_model* model = pointer(models[0]);
  switch (kind) {
    case skiff_vision_Native_CLASSIFIER:
      return skiff_classifier_create(model, settings, options, task);
    case skiff_vision_Native_DETECTOR: return skiff_detector_create(model, settings, options, task);
    case skiff_vision_Native_SEGMENTER:
      return skiff_segmenter_create(model, settings, options, task);
    case skiff_vision_Native_DEPTH_ESTIMATOR:
      return skiff_depth_estimator_create(model, settings, options, task);
    default:
      return skiff_text_reader_create(model, pointer(models[1]), pointer(models[2]), settings,
                                      options, task);
  }
}

METHOD(jint, createTask, jint kind, jlongArray models, jobject settings, jint count, jlong options,
       jlongArray place) {
  jlong handles[3] = {0};
  (*env)->GetLongArrayRegion(env, models, 0, (*env)->GetArrayLength(env, models), handles);
  const char** texts = list_texts(env, settings, count);
  if (texts == NULL) return skiff_Native_NO_MEMORY;
  skiff_task* task;
  const skiff_status status = create_task(kind, handles, texts, pointer(options), &task);
  free((void*)texts);
  return store(env, status, task, place);
}

METHOD(jbyteArray, setting, jlong task, jint index, jint field) {
  const skiff_setting* setting = skiff_task_setting(pointer(task), (size_t)index);
  if (setting == NULL) return NULL;
  return to_java(env, field == 0 ? setting->name : field == 1 ? setting->value : setting->source);
}

METHOD(jbyteArray, device, jlong task) { return to_java(env, skiff_task_device(pointer(task))); }

METHOD(jbyteArray, warning, jlong task, jint index) {
  return to_java(env, skiff_task_warning(pointer(task), (size_t)index));
}

METHOD(void, destroyTask, jlong task) { skiff_task_destroy(pointer(task)); }

METHOD(jint, classify, jlong task, jlong image, jint top, jlongArray place) {
  skiff_answer* answer;
  const skiff_status status = skiff_classify(pointer(task), pointer(image), top, &answer);
  return store(env, status, answer, place);
}

METHOD(jint, detect, jlong task, jlong image, jboolean has_threshold, jfloat threshold,
       jintArray indices, jobject labels, jint label_count, jlongArray place) {
  const char** texts = list_texts(env, labels, label_count);
  jint* numbers = texts != NULL ? (*env)->GetIntArrayElements(env, indices, NULL) : NULL;
  skiff_answer* answer = NULL;
  skiff_status status = skiff_Native_NO_MEMORY;
  if (numbers != NULL) {
    const skiff_detection_filter filter = {has_threshold ? &threshold : NULL, (int32_t*)numbers,
                                           (size_t)(*env)->GetArrayLength(env, indices), texts,
                                           (size_t)label_count};
    status = skiff_detect(pointer(task), pointer(image), &filter, &answer);
    (*env)->ReleaseIntArrayElements(env, indices, numbers, JNI_ABORT);
    store(env, status, answer, place);
  }
  free((void*)texts);
  return status;
}

METHOD(jint, segment, jlong task, jlong image, jlongArray place) {
  skiff_answer* answer;
  const skiff_status status = skiff_segment(pointer(task), pointer(image), &answer);
  return store(env, status, answer, place);
}

METHOD(jint, estimateDepth, jlong task, jlong image, jlongArray place) {
  skiff_answer* answer;
  const skiff_status status = skiff_estimate_depth(pointer(task), pointer(image), &answer);
  return store(env, status, answer, place);
}

METHOD(jint, readText, jlong task, jlong image, jlongArray place) {
  skiff_answer* answer;
  const skiff_status status = skiff_read_text(pointer(task), pointer(image), &answer);
  return store(env, status, answer, place);
}

METHOD(jint, count, jlong answer) { return (jint)skiff_answer_count(pointer(answer)); }

METHOD(jbyteArray, classLabel, jlong answer, jint index) {
  return to_java(env, skiff_answer_class(pointer(answer), (size_t)index)->label);
}

METHOD(jdoubleArray, classNumbers, jlong answer, jint index) {
  const skiff_class* found = skiff_answer_class(pointer(answer), (size_t)index);
  const double numbers[] = {found->index, found->score};
  return numbers_to_java(env, numbers, COUNT(numbers));
}

static const skiff_detection* detection_at(jlong answer, jint index) {
  return skiff_answer_detection(pointer(answer), (size_t)index);
}

METHOD(jbyteArray, detectionLabel, jlong answer, jint index) {
  return to_java(env, detection_at(answer, index)->label);
}

METHOD(jdoubleArray, detectionNumbers, jlong answer, jint index) {
  const skiff_detection* found = detection_at(answer, index);
  const skiff_box box = found->box;
  const double numbers[] = {found->index, found->score, box.left, box.top, box.right, box.bottom};
  return numbers_to_java(env, numbers, COUNT(numbers));
}

METHOD(jfloatArray, detectionKeypoints, jlong answer, jint index) {
  const skiff_detection* found = detection_at(answer, index);
  return floats_to_java(env, found->keypoints, found->keypoint_count * sizeof *found->keypoints);
}

METHOD(jfloatArray, detectionCorners, jlong answer, jint index) {
  return corners_to_java(env, detection_at(answer, index)->corners);
}

METHOD(jintArray, detectionRuns, jlong answer, jint index) {
  const skiff_detection* found = detection_at(answer, index);
  const jsize count = (jsize)found->mask_run_count;
  jintArray runs = count > 0 ? (*env)->NewIntArray(env, count) : NULL;
  if (runs != NULL) (*env)->SetIntArrayRegion(env, runs, 0, count, (const jint*)found->mask_runs);
  return runs;
}

METHOD(jbyteArray, regionLabel, jlong answer, jint index) {
  return to_java(env, skiff_answer_region(pointer(answer), (size_t)index)->label);
}

METHOD(jdoubleArray, regionNumbers, jlong answer, jint index) {
  const skiff_region* region = skiff_answer_region(pointer(answer), (size_t)index);
  const double numbers[] = {region->index, (double)region->pixels};
  return numbers_to_java(env, numbers, COUNT(numbers));
}

METHOD(jint, map, jlong answer, jlongArray place) {
  skiff_tensor* map;
  const skiff_status status = skiff_answer_map(pointer(answer), &map);
  return store(env, status, map, place);
}

static const skiff_text_line* line_at(jlong answer, jint index) {
  return skiff_answer_line(pointer(answer), (size_t)index);
}

METHOD(jbyteArray, lineText, jlong answer, jint index) {
  return to_java(env, line_at(answer, index)->text);
}

METHOD(jdoubleArray, lineNumbers, jlong answer, jint index) {
  const skiff_text_line* line = line_at(answer, index);
  const double numbers[] = {line->score, line->paragraph, line->row, line->right_to_left,
                            (double)line->word_count};
  return numbers_to_java(env, numbers, COUNT(numbers));
}

METHOD(jfloatArray, lineCorners, jlong answer, jint index) {
  return corners_to_java(env, line_at(answer, index)->corners);
}

static const skiff_text_word* word_at(jlong answer, jint line, jint index) {
  return skiff_answer_word(pointer(answer), (size_t)line, (size_t)index);
}

METHOD(jbyteArray, wordText, jlong answer, jint line, jint index) {
  return to_java(env, word_at(answer, line, index)->text);
}

METHOD(jfloat, wordScore, jlong answer, jint line, jint index) {
  return word_at(answer, line, index)->score;
}

METHOD(jfloatArray, wordCorners, jlong answer, jint line, jint index) {
  return corners_to_java(env, word_at(answer, line, index)->corners);
}

METHOD(jbyteArray, pageText, jlong answer) {
  return to_java(env, skiff_answer_text(pointer(answer)));
}

METHOD(void, destroyAnswer, jlong answer) { skiff_answer_destroy(pointer(answer)); }
