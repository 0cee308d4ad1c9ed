// Integer arithmetic on sizes.
#pragma once

#include <cstdint>

#include "base/error.h"
#include "skiff/shape.h"

namespace skiff {

/// For a >= 0 and b > 0.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

/// For sizes that come from a file or an input: these throw Error where the result overflows.
int64_t checked_add(int64_t a, int64_t b);
int64_t checked_mul(int64_t a, int64_t b);

/// Turns an axis that may count from the end into 0..rank-1, or throws Error.
int normalize_axis(int64_t axis, int rank);

/// The row-major strides of a shape, in elements.
Shape dense_strides(const Shape& shape);

/// Strides that read a dense tensor of shape `from` as if it were broadcast to `to`.
Shape broadcast_strides(const Shape& from, const Shape& to);

/// Steps a row-major index through `shape`; false once it has wrapped round to all zeros.
inline bool advance(Shape& index, const Shape& shape) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

inline int64_t dot(const Shape& index, const Shape& strides) {
  int64_t sum = 0;
  for (int axis = 0; axis < index.rank(); ++axis) sum += index[axis] * strides[axis];
  return sum;
}

}  // namespace skiff
