#include "ir/type.h"

#include "base/builtins.h"
#include "base/limits.h"
#include "base/math.h"

namespace skiff {

int64_t Type::bytes() const {
  return checked_mul(shape.elements(), static_cast<int64_t>(size_of(dtype)));
}

std::string to_string(const Type& type) {
  return std::string(to_string(type.dtype)) + (type.ranked ? to_string(type.shape) : "[...]");
}

void check_size(const Type& type) {
  constexpr int64_t kMaxElements = int64_t{1} << 40;
  int64_t product = 1;
  for (const int64_t size : type.shape) {
    require(size >= kFree, "shape {} has a negative size", type.shape);
    require(!multiply_overflows(product, std::max<int64_t>(size, 1), product) &&
                product <= kMaxElements,
            "shape {} is past the limit of 2^40 elements", type.shape);
  }
  require(type.shape.rank() <= limits().rank, "shape {} has more than {} axes (the limit 'rank')",
          type.shape, limits().rank);
  // Sizes that are free or 0 count as 1 above, and may still make the tensor empty.
  if (product > limits().tensor_bytes / 8 && type.is_fixed()) {
    check_tensor_bytes(static_cast<double>(type.bytes()));
  }
}

Shape broadcast(const Shape& a, const Shape& b) {
  const bool a_longer = a.rank() >= b.rank();
  const Shape& shorter = a_longer ? b : a;
  Shape result = a_longer ? a : b;
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    const int64_t other = shorter[axis];
    int64_t& size = result[axis + result.rank() - shorter.rank()];
    if (other == 1) continue;
    require(size == 1 || may_equal(size, other), "shapes {} and {} do not broadcast", a, b);
    if (size == 1 || size == kFree) size = other;
  }
  return result;
}

bool broadcasts_into(const Type& from, const Type& to) {
  if (!from.ranked) return false;
  if (!to.ranked) return from.shape.rank() == 0;
  const int extra = to.shape.rank() - from.shape.rank();
  if (extra < 0) return false;
  for (int axis = 0; axis < from.shape.rank(); ++axis) {
    const int64_t size = from.shape[axis];
    if (size != 1 && (size == kFree || size != to.shape[axis + extra])) return false;
  }
  return true;
}

}  // namespace skiff
