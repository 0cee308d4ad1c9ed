// The native methods of skiff.Native, each a call of Skiff's C interface.
//
// Nothing here calls back into Java, so a shrinker may rename all other classes. Text crosses as
// UTF-8 bytes, because JNI's own strings encode some characters differently.
#include <skiff/c_api.h>
#include <stdlib.h>
#include <string.h>

#include "conversions.h"
#include "skiff_Native.h"

#define METHOD(type, name, ...) \
  JNIEXPORT type JNICALL Java_skiff_Native_##name(JNIEnv* env, jclass native, ##__VA_ARGS__)

/// The type, the rank, and then the sizes.
static jlongArray type_to_java(JNIEnv* env, skiff_dtype dtype, int32_t rank, const int64_t* shape) {
  const jlong head[] = {dtype, rank};
  jlongArray type = (*env)->NewLongArray(env, rank > 0 ? 2 + rank : 2);
  if (type == NULL) return NULL;
  (*env)->SetLongArrayRegion(env, type, 0, 2, head);
  if (rank > 0) (*env)->SetLongArrayRegion(env, type, 2, rank, (const jlong*)shape);
  return type;
}

METHOD(jbyteArray, version) { return to_java(env, skiff_version()); }
METHOD(jbyteArray, lastError) { return to_java(env, skiff_last_error()); }

/// Adds a line to the text at `context`, which becomes NULL if memory runs out.
static void append_device(void* context, const char* name, const char* description, int available) {
  char** lines = context;
  if (!available || *lines == NULL) return;
  char* longer = realloc(*lines, strlen(*lines) + strlen(name) + 2);
  if (longer == NULL) free(*lines);
  *lines = longer != NULL ? strcat(strcat(longer, name), "\n") : NULL;
}

METHOD(jbyteArray, devices) {
  char* lines = calloc(1, 1);
  const skiff_status status = skiff_list_devices(append_device, &lines);
  jbyteArray names = status == SKIFF_OK ? to_java(env, lines) : NULL;
  free(lines);
  return names;
}

METHOD(jint, createLimits, jlongArray place) {
  skiff_limits* limits;
  const skiff_status status = skiff_limits_create(&limits);
  return store(env, status, limits, place);
}

METHOD(jint, setLimit, jlong limits, jobject name, jlong value) {
  return skiff_limits_set(pointer(limits), address(env, name), value);
}

METHOD(void, destroyLimits, jlong limits) { skiff_limits_destroy(pointer(limits)); }

METHOD(jint, load, jobject path, jlong limits, jlongArray place) {
  skiff_model* model;
  const skiff_status status = skiff_model_load(address(env, path), pointer(limits), &model);
  return store(env, status, model, place);
}

METHOD(jint, loadMemory, jobject data, jobject parameters, jlong limits, jlongArray place) {
  skiff_model* model;
  const skiff_status status =
      skiff_model_load_memory(address(env, data), capacity(env, data), address(env, parameters),
                              capacity(env, parameters), pointer(limits), &model);
  return store(env, status, model, place);
}

/// A buffer that the collector must leave alone while a model lies in it.
typedef struct {
  JavaVM* machine;
  jobject buffer;
} Loan;

/// Only calls from Java destroy handles, so this thread is attached.
static void end_loan(void* context) {
  Loan* loan = context;
  JNIEnv* env;
  if ((*loan->machine)->GetEnv(loan->machine, (void**)&env, JNI_VERSION_1_6) == JNI_OK) {
    (*env)->DeleteGlobalRef(env, loan->buffer);
  }
  free(loan);
}

METHOD(jint, loadInPlace, jobject data, jlong limits, jlongArray place) {
  Loan* loan = malloc(sizeof *loan);
  if (loan == NULL || (*env)->GetJavaVM(env, &loan->machine) != JNI_OK ||
      (loan->buffer = (*env)->NewGlobalRef(env, data)) == NULL) {
    free(loan);
    return skiff_Native_NO_MEMORY;
  }
  skiff_model* model;
  const skiff_status status = skiff_model_load_in_place(address(env, data), capacity(env, data),
                                                        end_loan, loan, pointer(limits), &model);
  return store(env, status, model, place);
}

METHOD(jint, pack, jlong model, jobject path, jobject weights, jobject metadata, jint count) {
  const char** texts = list_texts(env, metadata, count);
  if (texts == NULL) return skiff_Native_NO_MEMORY;
  const skiff_status status =
      skiff_model_pack(pointer(model), address(env, path), address(env, weights), texts);
  free((void*)texts);
  return status;
}

static skiff_tensor_info info_of(jlong model, jboolean output, jint index) {
  skiff_tensor_info info = {0};
  (output ? skiff_model_output : skiff_model_input)(pointer(model), (size_t)index, &info);
  return info;
}

METHOD(jint, count, jlong model, jboolean outputs) {
  return (jint)(outputs ? skiff_model_output_count : skiff_model_input_count)(pointer(model));
}

METHOD(jbyteArray, declaredName, jlong model, jboolean output, jint index) {
  return to_java(env, info_of(model, output, index).name);
}

METHOD(jlongArray, declaredType, jlong model, jboolean output, jint index) {
  const skiff_tensor_info info = info_of(model, output, index);
  return type_to_java(env, info.dtype, info.rank, info.shape);
}

METHOD(jbyteArray, metadata, jlong model, jobject key) {
  return to_java(env, skiff_model_metadata(pointer(model), address(env, key)));
}

METHOD(void, destroyModel, jlong model) { skiff_model_destroy(pointer(model)); }

METHOD(jint, createOptions, jlongArray place) {
  skiff_options* options;
  const skiff_status status = skiff_options_create(&options);
  return store(env, status, options, place);
}

METHOD(jint, setText, jlong options, jobject name, jobject value) {
  return skiff_options_set_text(pointer(options), address(env, name), address(env, value));
}

METHOD(jint, setNumber, jlong options, jobject name, jdouble value) {
  return skiff_options_set_number(pointer(options), address(env, name), value);
}

METHOD(void, destroyOptions, jlong options) { skiff_options_destroy(pointer(options)); }

METHOD(jint, wrap, jint dtype, jlongArray shape, jobject data, jlongArray place) {
  const jsize rank = (*env)->GetArrayLength(env, shape);
  jlong* sizes = (*env)->GetLongArrayElements(env, shape, NULL);
  if (sizes == NULL) return skiff_Native_NO_MEMORY;
  skiff_tensor* tensor;
  const skiff_status status = skiff_tensor_wrap(dtype, (const int64_t*)sizes, rank,
                                                address(env, data), capacity(env, data), &tensor);
  (*env)->ReleaseLongArrayElements(env, shape, sizes, JNI_ABORT);
  return store(env, status, tensor, place);
}

METHOD(jlongArray, tensorType, jlong handle) {
  const skiff_tensor* tensor = pointer(handle);
  return type_to_java(env, skiff_tensor_dtype(tensor), skiff_tensor_rank(tensor),
                      skiff_tensor_shape(tensor));
}

METHOD(void, copyTensor, jlong tensor, jobject data) {
  const size_t bytes = skiff_tensor_bytes(pointer(tensor));
  if (bytes > 0) memcpy(address(env, data), skiff_tensor_data(pointer(tensor)), bytes);
}

METHOD(void, destroyTensor, jlong tensor) { skiff_tensor_destroy(pointer(tensor)); }

METHOD(jint, createPredictor, jlong model, jlong options, jlongArray place) {
  skiff_predictor* predictor;
  const skiff_status status = skiff_predictor_create(pointer(model), pointer(options), &predictor);
  return store(env, status, predictor, place);
}

METHOD(jint, run, jlong predictor, jlongArray handles, jint input_count, jobjectArray alive) {
  const jsize count = (*env)->GetArrayLength(env, handles);
  // A jlong is wider than a pointer on 32-bit Android.
  skiff_tensor** tensors = calloc((size_t)count + 1, sizeof *tensors);
  jlong* values = tensors != NULL ? (*env)->GetLongArrayElements(env, handles, NULL) : NULL;
  skiff_status status = skiff_Native_NO_MEMORY;
  if (values != NULL) {
    for (jsize i = 0; i < count; ++i) tensors[i] = pointer(values[i]);
    status = skiff_predictor_run(pointer(predictor), tensors, (size_t)input_count,
                                 tensors + input_count, (size_t)(count - input_count));
    for (jsize i = 0; i < count; ++i) values[i] = (jlong)(intptr_t)tensors[i];
    (*env)->ReleaseLongArrayElements(env, handles, values, 0);
  }
  free(tensors);
  return status;
}

METHOD(void, cancel, jlong predictor) { skiff_predictor_cancel(pointer(predictor)); }

METHOD(jbyteArray, device, jlong predictor) {
  return to_java(env, skiff_predictor_device(pointer(predictor)));
}

METHOD(jbyteArray, precision, jlong predictor) {
  return to_java(env, skiff_predictor_precision(pointer(predictor)));
}

METHOD(jbyteArray, warning, jlong predictor, jint index) {
  return to_java(env, skiff_predictor_warning(pointer(predictor), (size_t)index));
}

METHOD(jint, memory, jlong predictor, jlongArray place) {
  int64_t bytes[2] = {0};
  const skiff_status status = skiff_predictor_memory(pointer(predictor), &bytes[0], &bytes[1]);
  (*env)->SetLongArrayRegion(env, place, 0, 2, (const jlong*)bytes);
  return status;
}

METHOD(jint, trim, jlong predictor) { return skiff_predictor_trim(pointer(predictor)); }
METHOD(void, destroyPredictor, jlong predictor) { skiff_predictor_destroy(pointer(predictor)); }
