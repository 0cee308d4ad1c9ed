// What a model's last operators say about the values of an output, whatever the picture.
//
// One picture's values cannot tell: logits may happen to lie between 0 and 1.
#pragma once

#include <cmath>

#include "skiff/model.h"

namespace skiff::vision {

struct OutputRange {
  double least = -INFINITY;
  double most = INFINITY;
  bool is_softmax = false;  ///< or a multiple or sum of such
  bool is_index = false;    ///< from an arg-max, whatever its type now

  bool is_unit() const { return least >= 0 && most <= 1.01; }  // with room for rounded constants
  bool is_probability() const { return !is_index && (is_softmax || is_unit()); }
};

OutputRange output_range(const Model& model, size_t output);

}  // namespace skiff::vision
