// The shapes of a MatMul's operands.
#pragma once

#include "skiff/shape.h"

namespace skiff {

/// `shape` with its last two sizes replaced.
inline Shape with_matrix(Shape shape, int64_t rows, int64_t columns) {
  shape[shape.rank() - 2] = rows;
  shape[shape.rank() - 1] = columns;
  return shape;
}

}  // namespace skiff
