#include "base/math.h"

#include "base/builtins.h"

namespace skiff {

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  require(!add_overflows(a, b, sum), "the size {} + {} is too large", a, b);
  return sum;
}

int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  require(!multiply_overflows(a, b, product), "the size {} x {} is too large", a, b);
  return product;
}

int normalize_axis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is outside a tensor of rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Shape dense_strides(const Shape& shape) {
  Shape strides = shape;
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Shape broadcast_strides(const Shape& from, const Shape& to) {
  const Shape dense = dense_strides(from);
  Shape strides = Shape::filled(to.rank(), 0);
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (from[axis] != 1) strides[axis + to.rank() - from.rank()] = dense[axis];
  }
  return strides;
}

}  // namespace skiff
