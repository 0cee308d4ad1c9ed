// The integer arithmetic of quantised layers, which every device follows bit for bit.
//
// A quantised tensor is int8, and stands for (x - zero) * scale. A layer first makes an exact int32
// sum of terms in (x - zero), so padding adds nothing. A multiplier of 18 bits with its sign and a
// shift, which fit one DSP slice, then bring the sum to the scale of the output:
//
//   early = max(shift - 32, 0)
//   y     = clamp(round((sum >> early) * multiplier / 2^(shift - early)) + zero, min, max)
//
// `>>` floors, and round() takes ties to even, as ONNX does. The early shift makes sure that any
// `sum >> early` beyond 2^24 lands on the clamp. So hardware may saturate it to 25 bits, and SIMD
// code may convert it to float, where one fused multiply-add with 1.5 * 2^23 rounds the exact
// product once: both give these very bits.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "skiff/dtype.h"

namespace skiff {

/// multiplier / 2^shift. The multiplier's size is from 2^16 up to but not including 2^17, or less
/// at the largest shift.
struct FixedPointMultiplier {
  static constexpr int kMinShift = 8;
  static constexpr int kMaxShift = 39;

  int32_t multiplier = 1 << 16;
  int32_t shift = 16;

  /// The nearest to a finite factor. Sizes from 512 up give the largest.
  static FixedPointMultiplier of(double factor);
  int early_shift() const { return shift > 32 ? shift - 32 : 0; }
  /// multiplier / 2^(shift - early_shift()), which a float holds exactly.
  float after_early_shift() const;
  bool operator==(const FixedPointMultiplier&) const = default;
};

/// An int8 result's zero point and bounds. A ReLU is min = zero.
struct QuantizedBounds {
  int8_t zero = 0;
  int8_t min = -128;
  int8_t max = 127;

  bool operator==(const QuantizedBounds&) const = default;
};

/// The rule above.
int8_t requantize(int32_t sum, FixedPointMultiplier scale, QuantizedBounds bounds);

/// Makes an operator compute on int8 operands. No sum, with its bias, can leave int32.
///
///   Conv, ConvTranspose  sum = bias + the sum of (x - zero) * weight. The bias is int32.
///   MatMul               the same with (b - second_zero) for the weight.
///   average Pool, mean   sum of (x - zero) over the window; the factor is divided by the divisor.
///   linear Resize        along each axis the second tap weighs round(128 * its weight), and the
///                        first the rest of 128; sum of (x - zero) * both; the factor is divided
///                        by 2^14.
///
/// Operators that only pick elements need none of this: they take int8 as they take any type.
struct IntegerMath {
  int8_t zero = 0;
  int8_t second_zero = 0;  ///< 0 for constant weights
  /// One for each output channel or column; one in all where there are no constant weights.
  std::vector<float> factors;
  /// kInt8 gives requantize(sum, FixedPointMultiplier::of(factor), bounds), and has no epilogue.
  /// Conv, ConvTranspose and MatMul may also give kFloat32: float(sum) * factor, rounded to a float
  /// before any epilogue sees it.
  DType result = DType::kInt8;
  QuantizedBounds bounds;
};

/// Null in an operator that computes in its operands' own type.
using MaybeIntegerMath = std::shared_ptr<const IntegerMath>;

}  // namespace skiff
