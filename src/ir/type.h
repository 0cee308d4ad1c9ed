// The type of a value: its element type, and as much of its shape as is known.
#pragma once

#include <cstdint>
#include <string>

#include "skiff/tensor.h"

namespace skiff {

struct Type {
  DType dtype = DType::kFloat32;
  Shape shape;
  bool ranked = true;  ///< if not, `shape` is empty and means nothing

  static Type of(const Tensor& tensor) { return {tensor.dtype(), tensor.shape()}; }
  static Type unranked(DType dtype) { return {dtype, {}, false}; }
  bool is_fixed() const { return ranked && shape.is_fixed(); }
  /// For a fixed type.
  int64_t bytes() const;
  bool operator==(const Type&) const = default;
};

/// "float32[1,3,?,?]"
std::string to_string(const Type& type);

/// Whether two sizes, either of which may be free, can be equal.
constexpr bool may_equal(int64_t a, int64_t b) { return a == kFree || b == kFree || a == b; }

/// Throws Error for a size so large that arithmetic on it could overflow.
void check_size(const Type& type);

/// NumPy's broadcast of two shapes that may have free dimensions.
Shape broadcast(const Shape& a, const Shape& b);

/// Whether broadcasting `from` against `to` is sure to leave `to` as it is.
bool broadcasts_into(const Type& from, const Type& to);

}  // namespace skiff
