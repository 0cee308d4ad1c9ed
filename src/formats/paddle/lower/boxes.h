// Arithmetic on boxes (x0, y0, x1, y1) along the last axis, for the detection operators.
// `pixel` is 1 where both corners lie inside the box, and otherwise 0.
#pragma once

#include "formats/paddle/lower/families.h"

namespace skiff::paddle {

inline Var low_corner(Var boxes) { return slice(boxes, {0}, {2}, {-1}); }
inline Var high_corner(Var boxes) { return slice(boxes, {2}, {4}, {-1}); }
inline Var size_of_box(Var boxes, double pixel) {
  return high_corner(boxes) - low_corner(boxes) + pixel;
}

/// Offsets move a prior's centre by a share of its size, and grow it by a logarithm.
Var decode_boxes(Var priors, Var offsets, double pixel, double max_growth);

/// How many of a flat list of boxes belong to each image.
inline Var boxes_per_image(const Call& c, Var boxes) {
  return c.has("RoisNum") ? c.input("RoisNum") : dim(boxes, 0);
}

}  // namespace skiff::paddle
