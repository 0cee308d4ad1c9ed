// Prints the likeliest class of a photo, and its score.
#include <skiff/skiff.h>

#include <algorithm>
#include <iostream>

#include "../photo.h"

int main(int argc, char** argv) try {
  if (argc != 3) throw skiff::Error("usage: classify MODEL PHOTO.ppm");
  skiff::Tensor input(skiff::DType::kFloat32, {1, 3, kSide, kSide});
  if (read_photo(argv[2], input.values<float>().data()) == 0) {
    throw skiff::Error("cannot read the photo as binary PPM");
  }
  skiff::Predictor predictor(argv[1]);
  const skiff::Tensor output = predictor.run(input).at(0).tensor;
  const std::span<const float> scores = output.values<float>();
  if (scores.empty()) throw skiff::Error("the model gave no scores");
  const auto best = std::max_element(scores.begin(), scores.end());
  std::cout << best - scores.begin() << ' ' << *best << '\n';
} catch (const skiff::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
