// Element types.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "skiff/export.h"

namespace skiff {

enum class DType : uint8_t {
  kFloat32,
  kFloat16,
  kBFloat16,
  kFloat64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kBool,
  // The narrow types. An element takes a byte, and lies in its lowest bits.
  kFloat8E4M3FN,
  kFloat8E4M3FNUZ,
  kFloat8E5M2,
  kFloat8E5M2FNUZ,
  kFloat8E8M0,
  kFloat4E2M1,
  kInt4,
  kUInt4,
  kInt2,
  kUInt2,
};
inline constexpr DType kLastDType = DType::kUInt2;

/// Bytes in one element.
SKIFF_API size_t size_of(DType dtype);

/// The name that NumPy or ml_dtypes has for the type, such as "float32".
SKIFF_API std::string_view to_string(DType dtype);

/// Models store, take and give these types, and compute in wider ones. So the next two functions
/// are false for them.
constexpr bool is_narrow(DType dtype) { return dtype > DType::kBool; }
constexpr bool is_float(DType dtype) { return dtype <= DType::kFloat64; }
constexpr bool is_signed_integer(DType dtype) {
  return dtype >= DType::kInt8 && dtype <= DType::kInt64;
}

/// The DType of the arithmetic type T.
template <class T>
constexpr DType dtype_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8);
  if constexpr (std::is_same_v<std::remove_cv_t<T>, bool>) {
    return DType::kBool;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64;
  } else {
    constexpr DType kNarrowest = std::is_signed_v<T> ? DType::kInt8 : DType::kUInt8;
    return static_cast<DType>(static_cast<int>(kNarrowest) + std::countr_zero(sizeof(T)));
  }
}

}  // namespace skiff
