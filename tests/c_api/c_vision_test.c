// The picture tasks, used from C. Run it as `c_vision_test CASE` in the folder of pictures and
// models that tests/python/bindings makes; without a case it lists them.
#include <skiff/c_vision.h>

#include "cases.h"

typedef skiff_status Create(const skiff_model*, const char* const*, const skiff_options*,
                            skiff_task**);

static skiff_model* load(const char* path) {
  skiff_model* model;
  OK(skiff_model_load(path, NULL, &model));
  return model;
}

static skiff_task* open_task(Create* create, const char* path) {
  skiff_model* model = load(path);
  skiff_task* task;
  OK(create(model, NULL, NULL, &task));
  skiff_model_destroy(model);
  return task;
}

static skiff_image* wrap(skiff_pixel_format format, int width, int height, const uint8_t* pixels,
                         size_t bytes) {
  skiff_image* image;
  OK(skiff_image_wrap(format, width, height, pixels, bytes, 0, SKIFF_FULL_RANGE, &image));
  return image;
}

static int is_near(float found, float wanted, float reach) {
  return found >= wanted - reach && found <= wanted + reach;
}

/// Destroys the image.
static int ends_in(skiff_image* image, float red, float green, float blue) {
  skiff_tensor* pixels;
  OK(skiff_image_rgb(image, &pixels));
  const uint8_t* last = (const uint8_t*)skiff_tensor_data(pixels) + skiff_tensor_bytes(pixels) - 3;
  const int does =
      is_near(last[0], red, 2) && is_near(last[1], green, 2) && is_near(last[2], blue, 2);
  skiff_tensor_destroy(pixels);
  skiff_image_destroy(image);
  return does;
}

/// Two rows of two pixels, twelve bytes apart. The last pixel is (200, 100, 50), or grey.
static void wraps_every_format_and_checks_its_length(void) {
  enum { Y = 124, U = 86, V = 182 };
  const struct {
    skiff_pixel_format format;
    size_t bytes;
    uint8_t pixels[32];
  } kinds[] = {
      {SKIFF_RGB, 18, {[15] = 200, 100, 50}},
      {SKIFF_BGR, 18, {[15] = 50, 100, 200}},
      {SKIFF_RGBA, 20, {[16] = 200, 100, 50}},
      {SKIFF_BGRA, 20, {[16] = 50, 100, 200}},
      {SKIFF_GREY, 14, {[13] = Y}},
      {SKIFF_NV12, 26, {[13] = Y, [24] = U, V}},
      {SKIFF_NV21, 26, {[13] = Y, [24] = V, U}},
      {SKIFF_I420, 31, {[13] = Y, [24] = U, [30] = V}},
      {SKIFF_YUYV, 16, {[13] = U, Y, V}},
  };
  skiff_image* image;
  for (size_t i = 0; i < COUNT(kinds); ++i) {
    const skiff_pixel_format format = kinds[i].format;
    const size_t bytes = kinds[i].bytes;
    FAILS(skiff_image_wrap(format, 2, 2, kinds[i].pixels, bytes - 1, 12, SKIFF_FULL_RANGE, &image),
          SKIFF_ERROR, "needs");
    OK(skiff_image_wrap(format, 2, 2, kinds[i].pixels, bytes, 12, SKIFF_FULL_RANGE, &image));
    CHECK(format == SKIFF_GREY ? ends_in(image, Y, Y, Y) : ends_in(image, 200, 100, 50));
  }
  const uint8_t luma[8] = {[7] = Y}, chroma[] = {0, 0, V, U};
  skiff_plane planes[] = {{luma, 8, 0, 1}, {chroma + 1, 3, 4, 2}, {chroma, 3, 4, 2}};
  OK(skiff_image_wrap_yuv420(4, 2, planes, SKIFF_FULL_RANGE, &image));
  CHECK(ends_in(image, 200, 100, 50));
  OK(skiff_image_wrap_yuv420(4, 2, planes, SKIFF_LIMITED_RANGE, &image));
  CHECK(ends_in(image, 212, 98, 41));
  planes[2].bytes = 2;
  FAILS(skiff_image_wrap_yuv420(4, 2, planes, SKIFF_FULL_RANGE, &image), SKIFF_ERROR, "needs 3");
  FAILS(skiff_image_wrap(9, 1, 1, luma, 8, 0, 0, &image), SKIFF_INVALID_ARGUMENT, "pixel format");
  FAILS(skiff_image_wrap(0, 1, 2, luma, 8, -3, 0, &image), SKIFF_INVALID_ARGUMENT, "negative");
}

static void derives_images(void) {
  const uint8_t pixels[] = {90, 0, 0, 255, 0, 0, 0, 0};
  const skiff_point first_pixel[] = {{0, 0}, {1, 0}, {1, 1}, {0, 1}};
  const char* const settings[] = {"size", "5x7", NULL};
  skiff_image *image = wrap(SKIFF_RGBA, 2, 1, pixels, 8), *turned, *cut, *flat;
  skiff_tensor* input;
  OK(skiff_image_rotate(image, 270, &turned));
  OK(skiff_image_straighten(image, first_pixel, &cut));
  OK(skiff_image_flatten(image, 0, &flat));
  OK(skiff_image_preprocess(image, settings, &input));
  skiff_image_destroy(image);
  CHECK(skiff_image_width(turned) == 1 && skiff_image_height(turned) == 2);
  CHECK(ends_in(turned, 90, 0, 0) && ends_in(cut, 90, 0, 0) && ends_in(flat, 255, 255, 255));
  CHECK(skiff_tensor_shape(input)[2] == 7 && skiff_tensor_shape(input)[3] == 5);
  skiff_tensor_destroy(input);
}

static void reads_files_and_pages(void) {
  char file[4096];
  skiff_image* image;
  skiff_pages* pages;
  OK(skiff_image_read("green.png", &image));
  OK(skiff_image_write(image, "copy.bmp"));
  skiff_image_destroy(image);
  FILE* stream = fopen("copy.bmp", "rb");
  const size_t bytes = fread(file, 1, sizeof file, stream);
  fclose(stream);
  OK(skiff_image_decode(file, bytes, &image));
  CHECK(ends_in(image, 0, 255, 0));
  OK(skiff_pages_decode(file, bytes, 0, &pages));
  CHECK(skiff_pages_count(pages) == 1);
  skiff_pages_destroy(pages);

  OK(skiff_pages_read("two.tif", 0, &pages));
  FAILS(skiff_pages_image(pages, 2, &image), SKIFF_INVALID_ARGUMENT, "out of range");
  OK(skiff_pages_image(pages, 1, &image));
  skiff_pages_destroy(pages);
  CHECK(skiff_image_height(image) == 5 && ends_in(image, 0, 0, 0));
  FAILS(skiff_image_read("absent.png", &image), SKIFF_ERROR, "absent.png");
}

static void classifies_with_settings(void) {
  const uint8_t pixel[] = {0, 51, 255};
  const char* const settings[] = {"activation", "none", NULL};
  const char* const wrong[] = {"iou", "0.5", NULL};
  skiff_model* model = load("colour.onnx");
  skiff_image* image = wrap(SKIFF_RGB, 1, 1, pixel, 3);
  skiff_task* task;
  skiff_answer *answer, *none;
  FAILS(skiff_classifier_create(model, wrong, NULL, &task), SKIFF_ERROR, "'iou' has no effect");
  OK(skiff_classifier_create(model, settings, NULL, &task));
  size_t given = 0;
  while (strcmp(skiff_task_setting(task, given)->source, "given") != 0) ++given;
  SAME(skiff_task_setting(task, given)->name, "activation");
  SAME(skiff_task_setting(task, given)->value, "none");
  SAME(skiff_task_device(task), "cpu");
  CHECK(skiff_task_setting(task, 99) == NULL && skiff_task_warning(task, 0) == NULL);
  OK(skiff_classify(task, image, 2, &answer));
  FAILS(skiff_detect(task, image, NULL, &none), SKIFF_INVALID_ARGUMENT, "not a detector");
  skiff_task_destroy(task);
  skiff_image_destroy(image);
  skiff_model_destroy(model);
  const skiff_class* second = skiff_answer_class(answer, 1);
  CHECK(skiff_answer_count(answer) == 2 && second->index == 1 &&
        is_near(second->score, 0.2F, 1e-6F));
  SAME(second->label, "green");
  CHECK(!skiff_answer_class(answer, 2) && !skiff_answer_detection(answer, 0) && !none);
  skiff_answer_destroy(answer);
}

static const uint8_t kBlack[128 * 64];

static skiff_answer* detect(const char* path, const skiff_detection_filter* filter) {
  skiff_task* task = open_task(skiff_detector_create, path);
  skiff_image* image = wrap(SKIFF_GREY, 128, 64, kBlack, sizeof kBlack);
  skiff_answer* answer;
  skiff_detect(task, image, filter, &answer);
  skiff_image_destroy(image);
  skiff_task_destroy(task);
  return answer;
}

static void detects_keypoints_masks_and_corners(void) {
  skiff_tensor* mask;
  skiff_answer* answer = detect("pose.onnx", NULL);
  const skiff_detection* found = skiff_answer_detection(answer, 0);
  CHECK(skiff_answer_count(answer) == 1 && found->index == 1 && found->score == 0.75F);
  SAME(found->label, "犬");
  const skiff_box box = found->box;
  CHECK(box.left == 48 && box.top == 24 && box.right == 80 && box.bottom == 40);
  CHECK(found->keypoint_count == 1 && found->corners == NULL && found->mask_runs == NULL);
  CHECK(found->keypoints->x == 60 && found->keypoints->y == 8 && found->keypoints->score == 0.5F);
  FAILS(skiff_answer_mask(answer, 0, &mask), SKIFF_INVALID_ARGUMENT, "no masks");
  skiff_answer_destroy(answer);

  answer = detect("rotated.onnx", NULL);
  const skiff_point third = skiff_answer_detection(answer, 0)->corners[2];
  CHECK(is_near(third.x, 56, 1e-3F) && is_near(third.y, 48, 1e-3F));
  skiff_answer_destroy(answer);

  answer = detect("masks.onnx", NULL);
  found = skiff_answer_detection(answer, 0);
  CHECK(found->mask_run_count == 65 && found->mask_runs[0] == 48 * 64 + 24);
  OK(skiff_answer_mask(answer, 0, &mask));
  const uint8_t* pixels = skiff_tensor_data(mask);
  CHECK(skiff_tensor_shape(mask)[1] == 128 && pixels[24 * 128 + 48] && !pixels[24 * 128 + 47]);
  skiff_image *image = wrap(SKIFF_GREY, 128, 64, kBlack, sizeof kBlack), *drawing, *corner;
  const skiff_point inside[] = {{60, 30}, {62, 30}, {62, 32}, {60, 32}};
  OK(skiff_answer_draw(answer, image, &drawing));
  OK(skiff_image_straighten(drawing, inside, &corner));
  CHECK(!ends_in(corner, 0, 0, 0) && ends_in(drawing, 0, 0, 0));
  skiff_image_destroy(image);
  skiff_tensor_destroy(mask);
  skiff_answer_destroy(answer);
}

static size_t count_with(skiff_detection_filter filter) {
  skiff_answer* answer = detect("pose.onnx", &filter);
  const size_t count = skiff_answer_count(answer);
  skiff_answer_destroy(answer);
  return count;
}

static void filters_detections(void) {
  const float zero = 0;
  const int32_t dog = 1;
  const char *const cat = "cat", *const cow = "cow";
  CHECK(count_with((skiff_detection_filter){0}) == 1);
  CHECK(count_with((skiff_detection_filter){.threshold = &zero}) == 2);
  CHECK(count_with((skiff_detection_filter){&zero, &dog, 1, NULL, 0}) == 1);
  CHECK(count_with((skiff_detection_filter){&zero, &dog, 1, &cat, 1}) == 2);
  CHECK(count_with((skiff_detection_filter){NULL, NULL, 0, &cow, 1}) == 0);
  CHECK(strstr(skiff_last_error(), "'cow'") != NULL);
}

static void gives_maps_of_classes_and_of_depths(void) {
  const uint8_t pixels[] = {0, 0, 255, 51, 0, 0, 0, 0, 102};
  skiff_image* image = wrap(SKIFF_RGB, 3, 1, pixels, 9);
  skiff_task* task = open_task(skiff_segmenter_create, "colours.onnx");
  skiff_answer* answer;
  skiff_tensor* map;
  OK(skiff_segment(task, image, &answer));
  OK(skiff_answer_map(answer, &map));
  CHECK(skiff_tensor_bytes(map) == 3 && memcmp(skiff_tensor_data(map), "\2\0\2", 3) == 0);
  const skiff_region* blue = skiff_answer_region(answer, 1);
  CHECK(skiff_answer_count(answer) == 2 && blue->index == 2 && blue->pixels == 2);
  SAME(blue->label, "blue");
  skiff_tensor_destroy(map);
  skiff_answer_destroy(answer);
  skiff_task_destroy(task);

  task = open_task(skiff_depth_estimator_create, "depth.onnx");
  OK(skiff_estimate_depth(task, image, &answer));
  OK(skiff_answer_map(answer, &map));
  CHECK(is_near(((const float*)skiff_tensor_data(map))[2], 0.4F, 1e-6F));
  skiff_tensor_destroy(map);
  skiff_answer_destroy(answer);
  skiff_task_destroy(task);
  skiff_image_destroy(image);
}

static skiff_answer* read_text(const skiff_model* det, const skiff_model* rec,
                               const skiff_image* image) {
  const char* const settings[] = {"dict", "dict.txt", NULL};
  skiff_task* task;
  skiff_answer* answer;
  OK(skiff_text_reader_create(det, rec, NULL, rec != NULL ? settings : NULL, NULL, &task));
  OK(skiff_read_text(task, image, &answer));
  skiff_task_destroy(task);
  return answer;
}

static void reads_text_in_one_step_or_two(void) {
  skiff_model *det = load("det.onnx"), *rec = load("rec.onnx");
  skiff_image *note, *strip;
  OK(skiff_image_read("note.png", &note));
  skiff_answer* page = read_text(det, rec, note);
  SAME(skiff_answer_text(page), "silver market\nbridge\n");
  const skiff_text_line* line = skiff_answer_line(page, 0);
  const skiff_text_word* word = skiff_answer_word(page, 0, 1);
  CHECK(line->word_count == 2 && line->score > 0.8F && !line->right_to_left);
  CHECK(skiff_answer_line(page, 1)->row == 1 && skiff_answer_word(page, 1, 1) == NULL);
  SAME(word->text, "market");
  CHECK(is_near(word->corners[0].x, 105, 12) && word->score > 0.8F);

  skiff_answer* found = read_text(det, NULL, note);
  CHECK(skiff_answer_count(found) == 2);
  OK(skiff_image_straighten(note, skiff_answer_line(found, 1)->corners, &strip));
  skiff_answer* one = read_text(NULL, rec, strip);
  SAME(skiff_answer_line(one, 0)->text, "bridge");
  skiff_answer_destroy(one);
  skiff_answer_destroy(found);
  skiff_answer_destroy(page);
  skiff_image_destroy(strip);
  skiff_image_destroy(note);
  skiff_model_destroy(rec);
  skiff_model_destroy(det);
}

static void survives_null(void) {
  skiff_task* task;
  skiff_answer* answer;
  skiff_image* image;
  FAILS(skiff_detector_create(NULL, NULL, NULL, &task), SKIFF_INVALID_ARGUMENT, "model is NULL");
  FAILS(skiff_text_reader_create(NULL, NULL, NULL, NULL, NULL, &task), SKIFF_INVALID_ARGUMENT,
        "det");
  FAILS(skiff_read_text(NULL, NULL, &answer), SKIFF_INVALID_ARGUMENT, "is NULL");
  FAILS(skiff_image_wrap_yuv420(2, 2, NULL, 0, &image), SKIFF_INVALID_ARGUMENT, "planes is NULL");
  FAILS(skiff_image_decode(NULL, 1, &image), SKIFF_INVALID_ARGUMENT, "file is NULL");
  FAILS(skiff_answer_draw(NULL, NULL, &image), SKIFF_INVALID_ARGUMENT, "is NULL");
  CHECK(!task && !answer && !image && !skiff_answer_count(NULL) && !skiff_answer_word(NULL, 0, 0));
  CHECK(!skiff_image_width(NULL) && !skiff_pages_count(NULL) && !skiff_task_device(NULL));
}

static const Case kCases[] = {
    CASE(wraps_every_format_and_checks_its_length),
    CASE(derives_images),
    CASE(reads_files_and_pages),
    CASE(classifies_with_settings),
    CASE(detects_keypoints_masks_and_corners),
    CASE(filters_detections),
    CASE(gives_maps_of_classes_and_of_depths),
    CASE(reads_text_in_one_step_or_two),
    CASE(survives_null),
};

int main(int argc, char** argv) { return run_case(argc, argv, kCases, COUNT(kCases)); }
