#include "skiff/shape.h"

#include "base/builtins.h"
#include "base/math.h"

namespace skiff {
namespace {

int checked_rank(int64_t rank) {
  if (rank > Shape::kMaxRank) {
    unsupported("a tensor may have at most {} dimensions", Shape::kMaxRank);
  }
  return static_cast<int>(std::max<int64_t>(rank, 0));
}

/// Zeros are left out of the check, so that every stride of a checked shape fits too.
[[gnu::noinline]] int64_t count_unusual_elements(const Shape& shape) {
  int64_t product = 1;
  for (const int64_t size : shape) {
    if (size < kFree) fail("shape {} has a negative size", shape);
    if (size > 0) product = checked_mul(product, size);
  }
  if (!shape.is_fixed()) return kFree;
  return std::find(shape.begin(), shape.end(), 0) != shape.end() ? 0 : product;
}

}  // namespace

Shape::Shape(std::span<const int64_t> sizes) : rank_(checked_rank(std::ssize(sizes))) {
  std::copy(sizes.begin(), sizes.end(), begin());
}

Shape Shape::filled(int64_t rank, int64_t size) {
  Shape shape;
  shape.rank_ = checked_rank(rank);
  std::fill(shape.begin(), shape.end(), size);
  return shape;
}

void Shape::push_back(int64_t size) {
  rank_ = checked_rank(rank_ + 1);
  (*this)[rank_ - 1] = size;
}

int64_t Shape::elements() const {
  // Planning a small network counts elements thousands of times, so this loop makes no call.
  int64_t product = 1;
  for (const int64_t size : *this) {
    if (size <= 0 || multiply_overflows(product, size, product)) {
      return count_unusual_elements(*this);
    }
  }
  return product;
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
