// Custom operators from C. tests/python/bindings/test_c_custom_operators.py makes the model.
#include <skiff/c_custom_operator.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition)

static void check(int holds, const char* text) {
  if (holds) return;
  fprintf(stderr, "%s does not hold; the last error is: %s\n", text, skiff_last_error());
  exit(1);
}

enum Fault { kNoFault, kGivesUp, kLacksAttribute, kWrongShape };

struct State {
  enum Fault fault;
  int releases;
};

static void release(void* context) { ++((struct State*)context)->releases; }

static skiff_status shape(void* context, skiff_node* node) {
  skiff_array x;
  (void)context;
  CHECK(skiff_node_input_count(node) == 2 && !skiff_node_has_input(node, 0));
  CHECK(skiff_node_input(node, 0, &x) == SKIFF_ERROR);
  CHECK(skiff_node_input(node, 1, &x) == SKIFF_OK && x.data == NULL && x.rank == 1);
  return skiff_node_add_output(node, x.dtype, x.shape, x.rank, NULL);
}

static void check_attributes(skiff_node* node) {
  skiff_array sizes;
  int64_t whole;
  const char* text;
  CHECK(skiff_node_has_attribute(node, "gain") && !skiff_node_has_attribute(node, "bias"));
  CHECK(skiff_node_integer(node, "gain", &whole) == SKIFF_ERROR);
  CHECK(skiff_node_array(node, "sizes", &sizes) == SKIFF_OK && sizes.dtype == SKIFF_INT64);
  CHECK(sizes.elements == 2 && ((const int64_t*)sizes.data)[1] == 5);
  CHECK(skiff_node_text(node, "names", 1, &text) == SKIFF_OK && strcmp(text, "b") == 0);
  CHECK(skiff_node_text(node, "names", 2, &text) == SKIFF_OK && text == NULL);
}

static skiff_status kernel(void* context, skiff_node* node) {
  const enum Fault fault = ((struct State*)context)->fault;
  skiff_array x;
  double gain;
  void* y;
  check_attributes(node);
  if (fault == kGivesUp) return skiff_node_fail(node, "it gave up");
  if (skiff_node_number(node, fault == kLacksAttribute ? "bias" : "gain", &gain) ||
      skiff_node_input(node, 1, &x)) {
    return SKIFF_ERROR;
  }
  const int64_t length = x.elements - (fault == kWrongShape);
  CHECK(skiff_node_add_output(node, SKIFF_FLOAT32, &length, 1, &y) == SKIFF_OK);
  for (int64_t i = 0; i < length; ++i) ((float*)y)[i] = ((const float*)x.data)[i] * (float)gain;
  return SKIFF_OK;
}

int main(void) {
  static const char* const kMessages[] = {"", "own.Gain 'y': its kernel failed: it gave up",
                                          "attribute 'bias' is missing", "gave float32[1]"};
  struct State state = {kNoFault, 0};
  float values[] = {2, 4};
  const int64_t length = 2;
  skiff_operators* operators;
  skiff_model* model;
  skiff_predictor* predictor;
  skiff_tensor *x, *y = NULL;
  CHECK(skiff_operators_create(&operators) == SKIFF_OK);
  CHECK(skiff_operators_add(operators, "own.Gain", shape, NULL, release, &state) ==
        SKIFF_INVALID_ARGUMENT);
  CHECK(state.releases == 1);
  CHECK(skiff_operators_add(operators, "own.Gain", shape, kernel, release, &state) == SKIFF_OK);
  CHECK(skiff_model_load_with("gain.onnx", NULL, NULL, &model) == SKIFF_UNSUPPORTED);
  CHECK(skiff_model_load_with("gain.onnx", NULL, operators, &model) == SKIFF_OK);
  CHECK(skiff_predictor_create(model, NULL, &predictor) == SKIFF_OK);
  skiff_operators_destroy(operators);
  skiff_model_destroy(model);

  CHECK(skiff_tensor_wrap(SKIFF_FLOAT32, &length, 1, values, sizeof values, &x) == SKIFF_OK);
  for (state.fault = kWrongShape; state.fault != kNoFault; --state.fault) {
    CHECK(skiff_predictor_run(predictor, &x, 1, &y, 1) == SKIFF_ERROR);
    CHECK(strstr(skiff_last_error(), kMessages[state.fault]) != NULL);
  }
  CHECK(skiff_predictor_run(predictor, &x, 1, &y, 1) == SKIFF_OK);
  CHECK(((float*)skiff_tensor_data(y))[1] == 6);
  skiff_tensor_destroy(x);
  skiff_tensor_destroy(y);
  CHECK(state.releases == 1);
  skiff_predictor_destroy(predictor);
  CHECK(state.releases == 2);
  return 0;
}
