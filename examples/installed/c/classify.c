// Prints the likeliest class of a photo, and its score.
#include <skiff/c_api.h>
#include <stdio.h>
#include <stdlib.h>

#include "../photo.h"

static void check(int succeeded, const char* message) {
  if (succeeded) return;
  fprintf(stderr, "%s\n", message ? message : skiff_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  static float planes[kInputFloats];
  check(argc == 3, "usage: classify MODEL PHOTO.ppm");
  check(read_photo(argv[2], planes), "cannot read the photo as binary PPM");

  const int64_t shape[] = {1, 3, kSide, kSide};
  skiff_model* model = NULL;
  skiff_predictor* predictor = NULL;
  skiff_tensor* input = NULL;
  skiff_tensor* output = NULL;
  check(skiff_model_load(argv[1], NULL, &model) == SKIFF_OK, NULL);
  check(skiff_predictor_create(model, NULL, &predictor) == SKIFF_OK, NULL);
  check(skiff_tensor_wrap(SKIFF_FLOAT32, shape, 4, planes, sizeof planes, &input) == SKIFF_OK,
        NULL);
  check(skiff_predictor_run(predictor, &input, 1, &output, 1) == SKIFF_OK, NULL);

  const float* scores = skiff_tensor_data(output);
  const size_t count = skiff_tensor_bytes(output) / sizeof *scores;
  check(skiff_tensor_dtype(output) == SKIFF_FLOAT32 && count > 0, "the model gave no scores");
  size_t best = 0;
  for (size_t i = 1; i < count; ++i) {
    if (scores[i] > scores[best]) best = i;
  }
  printf("%zu %g\n", best, scores[best]);

  skiff_tensor_destroy(output);
  skiff_tensor_destroy(input);
  skiff_predictor_destroy(predictor);
  skiff_model_destroy(model);
  return 0;
}
