// The C interface, used from C. Run it as `c_api_test CASE` in the folder of models that
// tests/python/bindings makes; without a case it lists them.
#include <pthread.h>
#include <skiff/c_api.h>
#include <skiff/c_decoder.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cases.h"

static const int64_t kPair[] = {2};

static skiff_predictor* open_within(const char* path, const skiff_limits* limits,
                                    const skiff_options* options) {
  skiff_model* model;
  skiff_predictor* predictor;
  OK(skiff_model_load(path, limits, &model));
  OK(skiff_predictor_create(model, options, &predictor));
  skiff_model_destroy(model);
  return predictor;
}

static skiff_predictor* open_predictor(const char* path) { return open_within(path, NULL, NULL); }

static skiff_tensor* wrap(float* values, int64_t count) {
  skiff_tensor* tensor;
  OK(skiff_tensor_wrap(SKIFF_FLOAT32, &count, 1, values, count * sizeof(float), &tensor));
  return tensor;
}

static int holds(skiff_tensor* tensor, float first, float second) {
  const float* values = skiff_tensor_data(tensor);
  return skiff_tensor_bytes(tensor) == 8 && values[0] == first && values[1] == second;
}

static void describes_a_model(void) {
  skiff_model* model;
  skiff_tensor_info info;
  OK(skiff_model_load("convolution.onnx", NULL, &model));
  SAME(skiff_model_format(model), "onnx");
  SAME(skiff_model_metadata(model, "author"), "图");
  CHECK(skiff_model_metadata(model, "absent") == NULL);
  CHECK(skiff_model_input_count(model) == 1 && skiff_model_output_count(model) == 1);
  OK(skiff_model_input(model, 0, &info));
  SAME(info.name, "image");
  CHECK(info.dtype == SKIFF_FLOAT32 && info.rank == 4 && info.shape[0] == -1 && info.shape[1] == 3);
  OK(skiff_model_output(model, 0, &info));
  SAME(info.name, "features");
  FAILS(skiff_model_output(model, 1, &info), SKIFF_INVALID_ARGUMENT, "out of range");
  skiff_model_destroy(model);

  OK(skiff_model_load("identity.onnx", NULL, &model));
  OK(skiff_model_input(model, 0, &info));
  CHECK(info.rank == -1);
  skiff_model_destroy(model);
}

static void runs_a_model_from_memory(void) {
  char file[4096];
  FILE* stream = fopen("sum.onnx", "rb");
  const size_t size = fread(file, 1, sizeof file, stream);
  fclose(stream);
  skiff_model* model;
  skiff_predictor* predictor;
  FAILS(skiff_model_load_memory(file, size / 2, NULL, 0, NULL, &model), SKIFF_ERROR, "");
  OK(skiff_model_load_memory(file, size, NULL, 0, NULL, &model));
  memset(file, 0, sizeof file);
  OK(skiff_predictor_create(model, NULL, &predictor));

  float a[] = {5, 7}, b[] = {1, 2};
  skiff_tensor* inputs[] = {wrap(a, 2), wrap(b, 2)};
  skiff_tensor* outputs[] = {NULL, NULL};
  CHECK(skiff_tensor_data(inputs[0]) == a);
  OK(skiff_predictor_run(predictor, inputs, 2, outputs, 2));
  skiff_predictor_destroy(predictor);
  skiff_model_destroy(model);
  CHECK(holds(outputs[0], 6, 9) && holds(outputs[1], 4, 5));
  CHECK(skiff_tensor_rank(outputs[0]) == 1 && skiff_tensor_shape(outputs[0])[0] == 2);
}

static void packs_a_model(void) {
  const char* const metadata[] = {"licence", "none", NULL};
  skiff_model *model, *packed;
  OK(skiff_model_load("sum.onnx", NULL, &model));
  FAILS(skiff_model_pack(model, "sum.skiff", "int3", NULL), SKIFF_ERROR, "int3");
  OK(skiff_model_pack(model, "sum.skiff", NULL, metadata));
  OK(skiff_model_load("sum.skiff", NULL, &packed));
  SAME(skiff_model_format(packed), "skiff");
  SAME(skiff_model_metadata(packed, "licence"), "none");
}

static void count_release(void* count) { ++*(int*)count; }

/// Lends a packed ramp at `shift` bytes past an alignment of 8, and says if Skiff kept the memory.
static int keeps_lent_ramp(const char* source, size_t shift) {
  static int64_t memory[1024];
  char* const file = (char*)memory + shift;
  skiff_model* model;
  OK(skiff_model_load(source, NULL, &model));
  OK(skiff_model_pack(model, "lent.skiff", NULL, NULL));
  skiff_model_destroy(model);
  FILE* stream = fopen("lent.skiff", "rb");
  const size_t size = fread(file, 1, sizeof memory - shift, stream);
  fclose(stream);

  int releases = 0;
  file[size - 1] ^= 1;
  FAILS(skiff_model_load_in_place(file, size, count_release, &releases, NULL, &model), SKIFF_ERROR,
        "checksum");
  file[size - 1] ^= 1;
  FAILS(skiff_model_load_in_place(file, size, count_release, &releases, NULL, NULL),
        SKIFF_INVALID_ARGUMENT, "NULL");
  CHECK(releases == 2);

  releases = 0;
  skiff_predictor* predictor;
  skiff_tensor_info info;
  skiff_tensor *zero, *ramp = NULL;
  OK(skiff_model_load_in_place(file, size, count_release, &releases, NULL, &model));
  OK(skiff_model_input(model, 0, &info));
  OK(skiff_tensor_create(info.dtype, info.shape, info.rank, &zero));
  OK(skiff_predictor_create(model, NULL, &predictor));
  skiff_model_destroy(model);
  const int is_kept = releases == 0;
  if (!is_kept) memset(memory, 0, sizeof memory);
  OK(skiff_predictor_run(predictor, &zero, 1, &ramp, 1));
  skiff_predictor_destroy(predictor);
  CHECK(releases == 1);
  const void* values = skiff_tensor_data(ramp);
  CHECK(info.dtype == SKIFF_INT64 ? ((const int64_t*)values)[127] == 127
                                  : ((const float*)values)[127] == 127);
  return is_kept;
}

static void uses_lent_memory_where_it_is_aligned(void) {
  CHECK(keeps_lent_ramp("ramp.onnx", 4) && !keeps_lent_ramp("ramp.onnx", 1));
  CHECK(keeps_lent_ramp("long_ramp.onnx", 0) && !keeps_lent_ramp("long_ramp.onnx", 4));
}

static void reuses_and_resizes_outputs(void) {
  skiff_predictor* predictor = open_predictor("identity.onnx");
  float values[] = {1, 2, 3};
  skiff_tensor *two = wrap(values, 2), *three = wrap(values, 3), *output;
  OK(skiff_tensor_create(SKIFF_FLOAT32, kPair, 1, &output));
  CHECK(holds(output, 0, 0));
  const void* first = skiff_tensor_data(output);
  OK(skiff_predictor_run(predictor, &two, 1, &output, 1));
  CHECK(holds(output, 1, 2) && skiff_tensor_data(output) == first);
  OK(skiff_predictor_run(predictor, &three, 1, &output, 1));
  CHECK(skiff_tensor_bytes(output) == 12 && ((float*)skiff_tensor_data(output))[2] == 3);
}

static void writes_wrapped_outputs_in_place(void) {
  skiff_predictor* predictor = open_predictor("sum.onnx");
  float a[] = {5, 7}, b[] = {1, 2}, difference[3] = {0};
  skiff_tensor* inputs[] = {wrap(a, 2), wrap(b, 2)};
  skiff_tensor* outputs[] = {inputs[0], wrap(difference, 2)};
  OK(skiff_predictor_run(predictor, inputs, 2, outputs, 2));
  CHECK(a[0] == 6 && a[1] == 9 && difference[0] == 4 && difference[1] == 5);

  skiff_tensor* misfits[] = {NULL, wrap(difference, 3)};
  FAILS(skiff_predictor_run(predictor, inputs, 2, misfits, 2), SKIFF_ERROR,
        "'difference' is float32 [2], but the tensor wrapped for it is float32 [3]");
  CHECK(misfits[0] == NULL);
  outputs[0] = outputs[1];
  FAILS(skiff_predictor_run(predictor, inputs, 2, outputs, 2), SKIFF_INVALID_ARGUMENT, "twice");
}

static void names_every_element_type(void) {
  const struct {
    skiff_dtype code;
    const char* message;
  } types[] = {
      {SKIFF_FLOAT16, "found float16"}, {SKIFF_BFLOAT16, "found bfloat16"},
      {SKIFF_FLOAT64, "found float64"}, {SKIFF_INT8, "found int8"},
      {SKIFF_INT16, "found int16"},     {SKIFF_INT32, "found int32"},
      {SKIFF_INT64, "found int64"},     {SKIFF_UINT8, "found uint8"},
      {SKIFF_UINT16, "found uint16"},   {SKIFF_UINT32, "found uint32"},
      {SKIFF_UINT64, "found uint64"},   {SKIFF_BOOL, "found bool"},
  };
  skiff_predictor* predictor = open_predictor("identity.onnx");
  for (size_t i = 0; i < sizeof types / sizeof *types; ++i) {
    skiff_tensor *input, *output = NULL;
    OK(skiff_tensor_create(types[i].code, NULL, 0, &input));
    CHECK(skiff_tensor_dtype(input) == types[i].code);
    FAILS(skiff_predictor_run(predictor, &input, 1, &output, 1), SKIFF_ERROR, types[i].message);
    skiff_tensor_destroy(input);
  }
}

static void refuses_bad_tensors(void) {
  const int64_t negative[] = {-2, -2}, huge[] = {INT64_MAX, 4}, deep[11] = {0};
  float values[3];
  skiff_tensor* tensor = wrap(values, 1);
  FAILS(skiff_tensor_create(SKIFF_UINT2 + 1, kPair, 1, &tensor), SKIFF_INVALID_ARGUMENT,
        "element type");
  CHECK(tensor == NULL);
  FAILS(skiff_tensor_create(SKIFF_INT8, kPair, -1, &tensor), SKIFF_INVALID_ARGUMENT, "rank");
  FAILS(skiff_tensor_create(SKIFF_INT8, negative, 2, &tensor), SKIFF_INVALID_ARGUMENT, "negative");
  FAILS(skiff_tensor_create(SKIFF_INT8, huge, 2, &tensor), SKIFF_ERROR, "");
  FAILS(skiff_tensor_create(SKIFF_INT8, deep, 11, &tensor), SKIFF_UNSUPPORTED, "10");
  FAILS(skiff_tensor_wrap(SKIFF_FLOAT32, kPair, 1, values, 7, &tensor), SKIFF_ERROR, "needs 8");
  FAILS(skiff_tensor_wrap(SKIFF_FLOAT32, kPair, 1, (char*)values + 1, 8, &tensor), SKIFF_ERROR,
        "aligned");
}

static void survives_null(void) {
  skiff_model* model;
  skiff_predictor* predictor;
  skiff_tensor *tensor, *none = NULL;
  FAILS(skiff_model_load(NULL, NULL, &model), SKIFF_INVALID_ARGUMENT, "path is NULL");
  FAILS(skiff_model_load("sum.onnx", NULL, NULL), SKIFF_INVALID_ARGUMENT, "new handle");
  FAILS(skiff_model_load_memory(NULL, 9, NULL, 0, NULL, &model), SKIFF_INVALID_ARGUMENT, "data");
  FAILS(skiff_predictor_create(NULL, NULL, &predictor), SKIFF_INVALID_ARGUMENT, "model");
  FAILS(skiff_predictor_run(NULL, NULL, 0, NULL, 0), SKIFF_INVALID_ARGUMENT, "predictor");
  FAILS(skiff_options_set_text(NULL, "device", "cpu"), SKIFF_INVALID_ARGUMENT, "options");
  FAILS(skiff_tensor_create(SKIFF_INT8, NULL, 1, &tensor), SKIFF_INVALID_ARGUMENT, "shape");
  FAILS(skiff_tensor_wrap_opencl(SKIFF_INT8, kPair, 1, NULL, &tensor), SKIFF_INVALID_ARGUMENT,
        "buffer");
  FAILS(skiff_list_devices(NULL, NULL), SKIFF_INVALID_ARGUMENT, "visit");
  CHECK(!skiff_model_input_count(NULL) && !skiff_tensor_data(NULL) &&
        !skiff_predictor_device(NULL));
  skiff_predictor_cancel(NULL);
  skiff_predictor_destroy(NULL);

  predictor = open_predictor("identity.onnx");
  FAILS(skiff_predictor_run(predictor, NULL, 1, &none, 1), SKIFF_INVALID_ARGUMENT, "inputs");
  FAILS(skiff_predictor_run(predictor, &none, 1, &none, 1), SKIFF_INVALID_ARGUMENT, "an entry");
  FAILS(skiff_predictor_run(predictor, &none, 1, &none, 0), SKIFF_ERROR, "found 1 and 0");
}

static void* load_a_missing_file(void* unused) {
  skiff_model* model;
  SAME(skiff_last_error(), "");
  FAILS(skiff_model_load("absent {}.onnx", NULL, &model), SKIFF_ERROR, "absent {}.onnx");
  return unused;
}

static void keeps_an_error_for_each_thread(void) {
  skiff_model* model;
  pthread_t other;
  FAILS(skiff_model_load("unknown.onnx", NULL, &model), SKIFF_UNSUPPORTED, "Frobnicate");
  CHECK(pthread_create(&other, NULL, load_a_missing_file, NULL) == 0);
  pthread_join(other, NULL);
  CHECK(strstr(skiff_last_error(), "Quuxify") != NULL);
}

static void takes_options(void) {
  skiff_options* options;
  OK(skiff_options_create(&options));
  OK(skiff_options_set_text(options, "device", "reference"));
  OK(skiff_options_set_text(options, "precision", "bf16"));
  OK(skiff_options_set_number(options, "strict", 1));
  OK(skiff_options_set_pointer(options, "opencl_queue", NULL));
  FAILS(skiff_options_set_text(options, "threads", "2"), SKIFF_INVALID_ARGUMENT, "'threads'");
  FAILS(skiff_options_set_number(options, "device", 2), SKIFF_INVALID_ARGUMENT, "'device'");
  FAILS(skiff_options_set_number(options, "threads", 1.5), SKIFF_ERROR, "whole number");
  skiff_predictor* predictor = open_within("sum.onnx", NULL, options);
  SAME(skiff_predictor_device(predictor), "reference");
  SAME(skiff_predictor_precision(predictor), "fp32");
  CHECK(strstr(skiff_predictor_warning(predictor, 0), "bf16") != NULL);
  CHECK(skiff_predictor_warning(predictor, 1) == NULL);

  skiff_model* model;
  OK(skiff_model_load("sum.onnx", NULL, &model));
  OK(skiff_options_set_number(options, "threads", 5000));
  FAILS(skiff_predictor_create(model, options, &predictor), SKIFF_ERROR, "found 5000");
  skiff_options_destroy(options);
}

static void takes_limits(void) {
  skiff_limits* limits;
  skiff_model* model;
  OK(skiff_limits_create(&limits));
  FAILS(skiff_limits_set(limits, "knots", 1), SKIFF_INVALID_ARGUMENT, "no limit 'knots'");
  OK(skiff_limits_set(limits, "nodes", 1));
  FAILS(skiff_model_load("sum.onnx", limits, &model), SKIFF_ERROR, "nodes");
  FAILS(skiff_model_load_files("sum.onnx", "sum.onnx", limits, &model), SKIFF_ERROR, "nodes");
  FAILS(skiff_model_load_files("sum.onnx", "absent", NULL, &model), SKIFF_ERROR, "'absent'");
  FAILS(skiff_model_load_files("sum.onnx", NULL, NULL, &model), SKIFF_INVALID_ARGUMENT,
        "parameters");
  OK(skiff_limits_set(limits, "nodes", 100));
  OK(skiff_model_load("sum.onnx", limits, &model));
  skiff_limits_destroy(limits);
}

static void reports_and_trims_memory(void) {
  const int64_t shape[] = {1, 3, 32, 32};
  skiff_predictor* predictor = open_predictor("convolution.onnx");
  skiff_tensor *input, *output = NULL;
  int64_t weights, busy, trimmed;
  OK(skiff_tensor_create(SKIFF_FLOAT32, shape, 4, &input));
  OK(skiff_predictor_run(predictor, &input, 1, &output, 1));
  OK(skiff_predictor_memory(predictor, &weights, &busy));
  OK(skiff_predictor_trim(predictor));
  OK(skiff_predictor_memory(predictor, &weights, &trimmed));
  CHECK(weights >= 4 * 27 * 4 && trimmed < busy);
  OK(skiff_predictor_run(predictor, &input, 1, &output, 1));
}

static int finished;

static void* cancel_until_finished(void* predictor) {
  while (!__atomic_load_n(&finished, __ATOMIC_SEQ_CST)) skiff_predictor_cancel(predictor);
  return NULL;
}

static void cancels_a_run(void) {
  skiff_limits* limits;
  OK(skiff_limits_create(&limits));
  OK(skiff_limits_set(limits, "loop_trips", INT64_MAX));
  skiff_predictor* predictor = open_within("count.onnx", limits, NULL);
  int64_t trips = INT64_MAX / 2;
  skiff_tensor *input, *output = NULL;
  OK(skiff_tensor_wrap(SKIFF_INT64, NULL, 0, &trips, sizeof trips, &input));

  pthread_t other;
  CHECK(pthread_create(&other, NULL, cancel_until_finished, predictor) == 0);
  FAILS(skiff_predictor_run(predictor, &input, 1, &output, 1), SKIFF_CANCELLED, "cancel");
  __atomic_store_n(&finished, 1, __ATOMIC_SEQ_CST);
  pthread_join(other, NULL);

  trips = 3;
  OK(skiff_predictor_run(predictor, &input, 1, &output, 1));
  CHECK(*(float*)skiff_tensor_data(output) == 3);
}

static void count_cpus(void* count, const char* name, const char* description, int available) {
  *(int*)count += strcmp(name, "cpu") == 0 && available && *description;
}

static void lists_devices(void) {
  int cpus = 0;
  OK(skiff_list_devices(count_cpus, &cpus));
  CHECK(cpus == 1 && strchr(skiff_version(), '.') != NULL);
}

static void decodes_token_by_token(void) {
  const int64_t tokens[] = {3, 1, 4};
  skiff_decoder* decoder;
  skiff_tensor *all, *last;
  FAILS(skiff_decoder_load("ramp.onnx", 0, NULL, &decoder), SKIFF_ERROR, "no key-value cache");
  OK(skiff_decoder_load("decoder", 4, NULL, &decoder));
  CHECK(!skiff_decoder_has_encoder(decoder) && skiff_decoder_max_length(decoder) == 4);
  FAILS(skiff_decoder_encode(decoder, NULL, NULL, 0), SKIFF_ERROR, "no encoder");
  OK(skiff_decoder_feed(decoder, tokens, 3, 1, &all));
  FAILS(skiff_decoder_feed(decoder, tokens, 2, 0, &last), SKIFF_ERROR, "limit of 4");
  FAILS(skiff_decoder_feed(decoder, NULL, 1, 0, &last), SKIFF_INVALID_ARGUMENT, "tokens");
  CHECK(last == NULL && skiff_decoder_length(decoder) == 3 &&
        skiff_decoder_tokens(decoder)[2] == 4);

  OK(skiff_decoder_rewind(decoder, 2));
  skiff_decoder_cancel(decoder);  // between calls, it does nothing
  OK(skiff_decoder_feed(decoder, tokens + 2, 1, 0, &last));
  const int64_t vocabulary = skiff_tensor_shape(last)[0];
  CHECK(skiff_tensor_shape(all)[0] == 3 && skiff_tensor_shape(all)[1] == vocabulary);
  const float* at_once = (const float*)skiff_tensor_data(all) + 2 * vocabulary;
  for (int64_t i = 0; i < vocabulary; ++i) {
    const float error = ((const float*)skiff_tensor_data(last))[i] - at_once[i];
    CHECK(error > -1e-4F && error < 1e-4F);
  }
  skiff_tensor_destroy(all);
  skiff_tensor_destroy(last);
  skiff_decoder_destroy(decoder);
}

static const Case kCases[] = {
    CASE(describes_a_model),
    CASE(runs_a_model_from_memory),
    CASE(packs_a_model),
    CASE(uses_lent_memory_where_it_is_aligned),
    CASE(reuses_and_resizes_outputs),
    CASE(writes_wrapped_outputs_in_place),
    CASE(names_every_element_type),
    CASE(refuses_bad_tensors),
    CASE(survives_null),
    CASE(keeps_an_error_for_each_thread),
    CASE(takes_options),
    CASE(takes_limits),
    CASE(reports_and_trims_memory),
    CASE(cancels_a_run),
    CASE(lists_devices),
    CASE(decodes_token_by_token),
};

int main(int argc, char** argv) { return run_case(argc, argv, kCases, COUNT(kCases)); }
