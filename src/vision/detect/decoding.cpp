#include "vision/detect/decoding.h"

#include "vision/scores.h"

namespace skiff::vision {

void check_scores(const MatrixView& scores) {
  const MatrixView runs = scores.column_stride == 1 ? scores : scores.transposed();
  for (int64_t row = 0; row < runs.rows; ++row) {
    require(
        are_probabilities({runs.data + row * runs.row_stride, static_cast<size_t>(runs.columns)}),
        "its scores do not lie between 0 and 1, so set head to another");
  }
}

Candidates in_pixels(Candidates candidates, const DecodeArgs& args) {
  constexpr float kMostFraction = 8;  // they reach a little past the picture, but never this far
  const ResizeGeometry& geometry = args.geometry;
  const bool of_picture = args.hints.masks_padding;
  const Size size = of_picture ? geometry.resized : geometry.input;
  const auto scaled = [&](float fraction, int side, int offset) {
    require(fraction < kMostFraction,
            "its boxes are in pixels, so set head to another, such as 'nms' or 'boxes'");
    return fraction * static_cast<float>(side) + static_cast<float>(of_picture ? offset : 0);
  };
  for (Candidate& candidate : candidates.found) {
    const auto [left, top, right, bottom] = candidate.box;
    candidate.box = {
        scaled(left, size.width, geometry.left), scaled(top, size.height, geometry.top),
        scaled(right, size.width, geometry.left), scaled(bottom, size.height, geometry.top)};
  }
  return candidates;
}

}  // namespace skiff::vision
