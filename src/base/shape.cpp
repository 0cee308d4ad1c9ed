#include "skiff/shape.h"

#include "base/math.h"

namespace skiff {

Shape::Shape(std::span<const int64_t> sizes) {
  for (const int64_t size : sizes) push_back(size);
}

Shape Shape::filled(int64_t rank, int64_t size) {
  Shape shape;
  for (int64_t axis = 0; axis < rank; ++axis) shape.push_back(size);
  return shape;
}

void Shape::push_back(int64_t size) {
  if (rank_ == kMaxRank) unsupported("a tensor may have at most {} dimensions", kMaxRank);
  (*this)[rank_++] = size;
}

int64_t Shape::elements() const {
  // Zeros are left out of the check, so that every stride of a checked shape fits too.
  int64_t product = 1;
  bool empty = false;
  bool free = false;
  for (const int64_t size : *this) {
    if (size < kFree) fail("shape {} has a negative size", *this);
    // Planning counts elements so often that it saves a call for each axis where it can.
    if (size > 0)
      product = (product | size) >> 31 == 0 ? product * size : checked_mul(product, size);
    empty |= size == 0;
    free |= size == kFree;
  }
  if (free) return kFree;
  return empty ? 0 : product;
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axis > 0) text += ',';
    text += shape[axis] == kFree ? "?" : std::to_string(shape[axis]);
  }
  return text + "]";
}

}  // namespace skiff
