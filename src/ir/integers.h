// The integer arithmetic of quantised layers, which every device follows bit for bit.
//
// A quantised tensor is int8, and stands for (x - zero) * step. A layer first makes an exact int32
// sum of terms in (x - zero), so padding adds nothing. A multiplier of 18 bits with its sign and a
// shift, which fit one DSP slice, then bring the sum to the steps of the output:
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
struct Scale {
  static constexpr int kMinShift = 8;
  static constexpr int kMaxShift = 39;

  int32_t multiplier = 1 << 16;
  int32_t shift = 16;

  /// The nearest to a finite factor. Sizes from 512 up give the largest.
  static Scale of(double factor);
  int early_shift() const { return shift > 32 ? shift - 32 : 0; }
  /// multiplier / 2^(shift - early_shift()), which a float holds exactly.
  float after_early_shift() const;
  bool operator==(const Scale&) const = default;
};

/// An int8 result's zero point and bounds. A ReLU is min = zero.
struct Levels {
  int8_t zero = 0;
  int8_t min = -128;
  int8_t max = 127;

  bool operator==(const Levels&) const = default;
};

/// The rule above.
int8_t rescale(int32_t sum, Scale scale, Levels levels);

/// Makes an operator compute on int8 operands. No sum, with its bias, can leave int32.
///
///   Conv, ConvTranspose  sum = bias + the sum of (x - zero) * weight. The bias is int32.
///   MatMul               the same with (b - second_zero) for the weight.
///   average Pool, mean   sum of (x - zero) over the cells; Scale::of(factor / the divisor).
///   linear Resize        along each axis the second tap weighs round(128 * its weight), and the
///                        first the rest of 128; sum of (x - zero) * both; Scale::of(factor /
///                        2^14).
///
/// Operators that only pick elements need none of this: they take int8 as they take any type.
struct IntegerMath {
  int8_t zero = 0;
  int8_t second_zero = 0;  ///< 0 for constant weights
  /// One for each output channel or column; one in all where there are no constant weights.
  std::vector<float> factors;
  /// kInt8 gives rescale(sum, Scale::of(factor), levels), and has no epilogue. The three products
  /// may also give kFloat32: float(sum) * factor, rounded to a float before any epilogue sees it.
  DType result = DType::kInt8;
  Levels levels;
};

/// Null in an operator that computes in its operands' own type.
using MaybeIntegerMath = std::shared_ptr<const IntegerMath>;

}  // namespace skiff
