// What a model's graph says about its inputs and outputs, whatever the data.
#pragma once

#include <cmath>
#include <cstdint>

#include "skiff/model.h"

namespace skiff {

/// Whether the graph was built for the input's declared shape. A Paddle file's is often only the
/// shape that it was exported at.
SKIFF_API bool is_shape_binding(const Model& model, size_t input);

/// One run's values cannot tell these: logits may happen to lie between 0 and 1.
struct OutputRange {
  double least = -INFINITY;
  double most = INFINITY;
  bool is_softmax = false;  ///< or a multiple or sum of such
  bool is_index = false;    ///< from an arg-max, whatever its type now

  bool is_unit() const { return least >= 0 && most <= 1.01; }  // with room for rounded constants
  bool is_probability() const { return !is_index && (is_softmax || is_unit()); }
};

SKIFF_API OutputRange output_range(const Model& model, size_t output);

struct NmsClasses {
  int64_t count = 0;        ///< 0 where the graph does not tell
  bool skips_last = false;  ///< the last of them is the background, which is never an answer
  /// One of them may be a background that other operators drop, as ONNX's NMS cannot.
  bool may_drop_background = false;

  bool operator==(const NmsClasses&) const = default;
};

/// The classes of the scores that enter a non-maximum suppression, provided that the output holds
/// its class numbers unchanged.
SKIFF_API NmsClasses nms_classes(const Model& model, size_t output);

}  // namespace skiff
