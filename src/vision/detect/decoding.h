// What the decoders of all heads are made of.
#pragma once

#include <cmath>

#include "base/math.h"
#include "vision/detect/candidates.h"

namespace skiff::vision {

/// An output as a table, with a row for each box.
struct MatrixView {
  const float* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;

  /// The last two axes of the first picture.
  static MatrixView of(const Tensor& tensor) {
    const Shape& shape = tensor.shape();
    require(tensor.dtype() == DType::kFloat32 && (shape.rank() == 2 || shape.rank() == 3),
            "expected a table of floats, found {} {}", tensor.dtype(), shape);
    return {tensor.values<float>().data(), shape[shape.rank() - 2], shape.back(), shape.back(), 1};
  }
  MatrixView transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  /// The columns from `first` on.
  MatrixView from(int64_t first) const {
    return {data + first * column_stride, rows, columns - first, row_stride, column_stride};
  }
  MatrixView first(int64_t count) const { return {data, rows, count, row_stride, column_stride}; }
  float at(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  std::vector<float> values(int64_t row) const {
    std::vector<float> all(columns);
    for (int64_t column = 0; column < columns; ++column) all[column] = at(row, column);
    return all;
  }
  int best_column(int64_t row) const {
    int best = 0;
    for (int column = 1; column < columns; ++column) {
      if (at(row, column) > at(row, best)) best = column;
    }
    return best;
  }
  bool is_whole(int64_t column) const {
    for (int64_t row = 0; row < rows; ++row) {
      if (at(row, column) != std::floor(at(row, column))) return false;
    }
    return true;
  }
};

inline Box box_around(float x, float y, float width, float height) {
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

inline int64_t cells(Size input, int stride) {
  return ceil_div(input.width, stride) * ceil_div(input.height, stride);
}

/// Logits, key points and angles all give themselves away by leaving the range.
void check_scores(const MatrixView& scores);

/// From boxes in fractions of the input.
Candidates in_pixels(Candidates candidates, const DecodeArgs& args);

/// Adds a candidate for each score above the threshold, from the class `first` on.
template <class BoxOf>
Candidates collect(const MatrixView& scores, int first, float threshold, const BoxOf& box_of,
                   Candidates candidates = {}) {
  check_scores(scores);
  candidates.classes = scores.columns;
  for (int64_t row = 0; row < scores.rows; ++row) {
    for (int index = first; index < scores.columns; ++index) {
      const float score = scores.at(row, index);
      if (score > threshold) candidates.found.push_back({index, score, box_of(row)});
    }
  }
  return candidates;
}

}  // namespace skiff::vision
