// What the bits of the narrow types mean, and those of the 16-bit floats, which follow one scheme.
#pragma once

#include "skiff/dtype.h"

namespace skiff {

/// A sign, an exponent and a mantissa, with subnormal numbers. The fields below hold codes.
struct FloatFormat {
  DType dtype;
  int mantissa_bits;
  int bias;
  int largest;  ///< the last finite number
  /// What a NaN becomes. Where that is the sign bit alone, the format has no -0.
  int nan;
  bool has_infinity;  ///< which follows `largest`
};

/// For a float of at most 16 bits, but for kFloat8E8M0, which is only an exponent.
const FloatFormat& float_format(DType dtype);

/// The bits of an element that count.
int bit_width(DType dtype);

constexpr bool is_narrow_float(DType dtype) { return is_narrow(dtype) && dtype < DType::kInt4; }

/// The ordinary type whose bytes stand for a narrow one's; any other type is its own.
constexpr DType carrier_of(DType dtype) {
  if (!is_narrow(dtype)) return dtype;
  return dtype == DType::kInt4 || dtype == DType::kInt2 ? DType::kInt8 : DType::kUInt8;
}

/// The number that an element stands for. The bits above its width are ignored.
double narrow_value(DType dtype, uint8_t code);
/// An element that is nearest to `value`. This searches, so it is for few elements.
uint8_t nearest_code(DType dtype, double value);

}  // namespace skiff
