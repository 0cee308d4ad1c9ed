// The C++ type behind each DType, and the conversion of one element between any two.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/half.h"
#include "skiff/dtype.h"

namespace skiff::storage {

// Storage types that C++20 lacks. A bool from a file may be any byte, so it is not read as `bool`.
enum class Half : uint16_t {};
enum class BFloat16 : uint16_t {};
enum class Flag : uint8_t {};

/// Calls visit(T{}) with the type that holds one element of `dtype`. A narrow one is a bare byte.
template <class Visitor>
void with_type(DType dtype, const Visitor& visit) {
  switch (dtype) {
    case DType::kFloat32: return visit(float{});
    case DType::kFloat16: return visit(Half{});
    case DType::kBFloat16: return visit(BFloat16{});
    case DType::kFloat64: return visit(double{});
    case DType::kInt8: return visit(int8_t{});
    case DType::kInt16: return visit(int16_t{});
    case DType::kInt32: return visit(int32_t{});
    case DType::kInt64: return visit(int64_t{});
    case DType::kUInt16: return visit(uint16_t{});
    case DType::kUInt32: return visit(uint32_t{});
    case DType::kUInt64: return visit(uint64_t{});
    case DType::kBool: return visit(Flag{});
    default: return visit(uint8_t{});
  }
}

inline int64_t saturate(double value) {
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return std::numeric_limits<int64_t>::max();
  return static_cast<int64_t>(std::max(value, -0x1p63));
}

/// By the rules of base/convert.h.
template <class To, class From>
To cast(From value) {
  if constexpr (std::is_same_v<From, Half>) {
    return cast<To>(half_to_float(static_cast<uint16_t>(value)));
  } else if constexpr (std::is_same_v<From, BFloat16>) {
    return cast<To>(bfloat16_to_float(static_cast<uint16_t>(value)));
  } else if constexpr (std::is_same_v<From, Flag>) {
    return value == Flag{} ? 0 : 1;
  } else if constexpr (std::is_same_v<To, Half>) {
    return Half{float_to_half(static_cast<float>(value))};
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return BFloat16{float_to_bfloat16(static_cast<float>(value))};
  } else if constexpr (std::is_same_v<To, Flag>) {
    return Flag{value != 0};
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (std::is_same_v<To, uint64_t> && value >= 0 && value < 0x1p64) return static_cast<To>(value);
    return static_cast<To>(saturate(value));
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace skiff::storage
