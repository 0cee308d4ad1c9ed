#include "base/narrow_types.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace skiff {
namespace {

constexpr FloatFormat kFloatFormats[] = {
    {DType::kFloat16, 10, 15, 0x7bff, 0x7e00, true},
    {DType::kBFloat16, 7, 127, 0x7f7f, 0x7fc0, true},
    {DType::kFloat8E4M3FN, 3, 7, 0x7e, 0x7f, false},
    {DType::kFloat8E4M3FNUZ, 3, 8, 0x7f, 0x80, false},
    {DType::kFloat8E5M2, 2, 15, 0x7b, 0x7e, true},
    {DType::kFloat8E5M2FNUZ, 2, 16, 0x7f, 0x80, false},
    {DType::kFloat4E2M1, 1, 1, 0x7, 0x8, false},  // it has no NaN, and ONNX's tests take -0
};

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

double magnitude_value(const FloatFormat& format, int code) {
  if (format.has_infinity && code == format.largest + 1) return HUGE_VAL;
  if (code > format.largest) return kNotANumber;
  // A subnormal number has the exponent 1, and no leading bit.
  const int exponent = std::max(code >> format.mantissa_bits, 1);
  const int significand = code - ((exponent - 1) << format.mantissa_bits);
  return std::ldexp(significand, exponent - format.bias - format.mantissa_bits);
}

}  // namespace

const FloatFormat& float_format(DType dtype) {
  for (const FloatFormat& row : kFloatFormats) {
    if (row.dtype == dtype) return row;
  }
  fail("{} is not a short float", dtype);
}

int bit_width(DType dtype) {
  if (dtype >= DType::kInt2) return 2;
  return dtype >= DType::kFloat4E2M1 ? 4 : 8 * static_cast<int>(size_of(dtype));
}

double narrow_value(DType dtype, uint8_t code) {
  if (dtype == DType::kFloat8E8M0) return code == 0xff ? kNotANumber : std::ldexp(1.0, code - 127);
  const int sign_bit = 1 << (bit_width(dtype) - 1);
  const int sign = code & sign_bit;
  const int rest = code & (sign_bit - 1);
  if (!is_narrow_float(dtype)) return carrier_of(dtype) == DType::kInt8 ? rest - sign : rest + sign;
  const FloatFormat& row = float_format(dtype);
  if (code == row.nan && dtype != DType::kFloat4E2M1) return kNotANumber;
  return sign != 0 ? -magnitude_value(row, rest) : magnitude_value(row, rest);
}

uint8_t nearest_code(DType dtype, double value) {
  const auto distance = [&](int code) {
    const double number = narrow_value(dtype, static_cast<uint8_t>(code));
    if (number == value || (std::isnan(number) && std::isnan(value))) return 0.0;
    return std::isnan(number - value) ? HUGE_VAL : std::abs(number - value);
  };
  int best = 0;
  for (int code = 1; code < 1 << bit_width(dtype); ++code) {
    if (distance(code) < distance(best)) best = code;
  }
  return static_cast<uint8_t>(best);
}

}  // namespace skiff
