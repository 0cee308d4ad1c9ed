// Floats are rounded in integers, on their bits, so every device gives the same codes.
#include "formats/onnx/narrow/conversions.h"

#include <numeric>

#include "base/convert.h"
#include "base/error.h"
#include "builder/arithmetic.h"
#include "builder/shaping.h"

namespace skiff::onnx {
namespace {

// Of float32.
constexpr int kMantissaBits = 23;
constexpr int kExponentBias = 127;
constexpr int kLeastNormalBits = 1 << kMantissaBits;
constexpr int kInfinityBits = 0xff << kMantissaBits;

Var shift_left(Operand x, Operand count) { return apply(Fn::kShiftLeft, x, count); }
Var shift_right(Var x, Operand count) { return apply(Fn::kShiftRight, x, count); }
Var low_bits(Var x, int count) {
  return apply(Fn::kAnd, x, static_cast<double>((1LL << count) - 1));
}

bool is_short_float(DType dtype) { return is_float(dtype) && size_of(dtype) == 2; }

/// `magnitude` holds the bits of a float32 without its sign. The code may be past the largest.
Var rounded_code(Var magnitude, const FloatFormat& format) {
  const int rebias = kExponentBias - format.bias;
  const Var exponent = maximum(shift_right(magnitude, kMantissaBits), 1);
  // A subnormal result keeps only the significand, and drops more of its bits.
  const Var bits = magnitude - shift_left(minimum(exponent - 1, rebias), kMantissaBits);
  const Var extra = maximum((rebias + 1) - exponent, 0);
  const Var dropped = minimum(extra + (kMantissaBits - format.mantissa_bits), kMantissaBits + 2);
  const Var is_odd = low_bits(shift_right(bits, dropped), 1);
  return shift_right(bits + (shift_left(1, dropped - 1) - 1) + is_odd, dropped);
}

Var float_code(Var bits, const FloatFormat& format, bool saturate) {
  const int sign_bit = 1 << (bit_width(format.dtype) - 1);
  const Var magnitude = low_bits(bits, 31);
  Var code = rounded_code(minimum(magnitude, kInfinityBits), format);
  const bool has_nan = format.dtype != DType::kFloat4E2M1;
  const int beyond = format.has_infinity ? format.largest + 1 : format.nan;
  code = select(less(format.largest, code), saturate || !has_nan ? format.largest : beyond, code);
  code = select(less(kInfinityBits, magnitude), format.nan, code);
  Var is_negative = less(bits, 0);
  if (has_nan && format.nan == sign_bit) is_negative = apply(Fn::kAnd, is_negative, less(0, code));
  return select(is_negative, apply(Fn::kOr, code, sign_bit), code);
}

/// float8e8m0, whose codes are the powers of two from 2^-127 on, and then NaN.
Var exponent_code(Var bits, const Narrowing& how) {
  constexpr int kNan = 0xff;
  constexpr int kLeastBits = kLeastNormalBits / 2;
  constexpr int kCarries[] = {kLeastNormalBits - 1, 0, kLeastNormalBits / 2};  // by rounding
  const Var magnitude = low_bits(bits, 31);
  const Var finite = minimum(magnitude, kInfinityBits);
  // The first power is subnormal in float32, so that step is stretched to the size of the others.
  const Var even = finite - (kLeastNormalBits - clamp(finite, kLeastBits, kLeastNormalBits));
  const Var code = shift_right(
      select(less(finite, kLeastBits), 0, even) + kCarries[static_cast<size_t>(how.rounding)],
      kMantissaBits);
  if (!how.saturate) return select(less(magnitude, kLeastBits), kNan, code);
  return select(less(kInfinityBits, magnitude), kNan, minimum(code, kNan - 1));
}

DType code_type(DType dtype) { return size_of(dtype) == 2 ? DType::kUInt16 : DType::kUInt8; }

/// The unsigned codes that x has in a float of at most 16 bits.
Var encoded(Var x, DType dtype, const Narrowing& how) {
  const Var bits = relabelled(cast(x, DType::kFloat32), DType::kInt32);
  return cast(dtype == DType::kFloat8E8M0 ? exponent_code(bits, how)
                                          : float_code(bits, float_format(dtype), how.saturate),
              code_type(dtype));
}

/// The reverse, to float32.
Var decoded(Var codes, DType dtype) {
  std::vector<int64_t> all(size_t{1} << bit_width(dtype));
  std::iota(all.begin(), all.end(), 0);
  const Tensor bytes = from_integers(code_type(dtype), {std::ssize(all)}, all);
  const Tensor table = convert(Tensor::view(dtype, bytes.shape(), bytes.data()), DType::kFloat32);
  // Kernels want wide indices, and folding does without.
  const Var indices = codes.constant() ? codes : cast(codes, DType::kInt32);
  return take(codes.builder().constant(table), indices, 0);
}

/// The narrow type whose bits are the lowest of these integers.
Var from_low_bits(Var integers, DType dtype) {
  const int width = bit_width(dtype);
  Var bytes = cast(integers, carrier_of(dtype));
  if (width < 8) bytes = low_bits(bytes, width);
  if (bytes.dtype() == DType::kInt8) {
    const int sign_bit = 1 << (width - 1);
    bytes = apply(Fn::kXor, bytes, sign_bit) - sign_bit;
  }
  return relabelled(bytes, dtype);
}

/// The bits of x, as integers of its size.
Var bits_as_integers(Var x) {
  const DType dtype = x.dtype();
  if (is_short_float(dtype)) return encoded(x, dtype, {.saturate = false});
  if (is_float(dtype)) return relabelled(x, size_of(dtype) == 4 ? DType::kInt32 : DType::kInt64);
  if (!is_narrow(dtype)) return x;
  const Var bytes = relabelled(x, carrier_of(dtype));
  return bytes.dtype() == DType::kInt8 ? low_bits(bytes, bit_width(dtype)) : bytes;
}

}  // namespace

Var relabelled(Var x, DType dtype) {
  return x.dtype() == dtype ? x : x.builder().add(op::BitCast{dtype}, {x});
}

Var widened(Var x) {
  if (!x || !is_narrow(x.dtype())) return x;
  const Var bytes = relabelled(x, carrier_of(x.dtype()));
  return is_narrow_float(x.dtype()) ? decoded(bytes, x.dtype()) : bytes;
}

Var converted(Var x, DType dtype, const Narrowing& how) {
  if (x.dtype() == dtype) return x;
  x = widened(x);
  if (is_narrow_float(dtype)) return relabelled(encoded(x, dtype, how), dtype);
  return is_narrow(dtype) ? from_low_bits(x, dtype) : cast(x, dtype);
}

Var reinterpreted(Var x, DType dtype) {
  require(bit_width(x.dtype()) == bit_width(dtype), "{} has {} bits, but {} has {}", x.dtype(),
          bit_width(x.dtype()), dtype, bit_width(dtype));
  if (x.dtype() == dtype) return x;
  const Var bits = bits_as_integers(x);
  if (is_short_float(dtype)) return cast(decoded(cast(bits, DType::kUInt16), dtype), dtype);
  if (size_of(dtype) > 2) return relabelled(bits, dtype);
  return is_narrow(dtype) ? from_low_bits(bits, dtype) : cast(bits, dtype);
}

Var from_model_input(Var x) {
  if (!is_narrow(x.dtype())) return x;
  return from_low_bits(relabelled(x, carrier_of(x.dtype())), x.dtype());
}

Var to_model_output(Var x) {
  return is_narrow(x.dtype()) ? relabelled(bits_as_integers(x), x.dtype()) : x;
}

}  // namespace skiff::onnx
