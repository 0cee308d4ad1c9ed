// exp and the activations built on it, for vectors. All keep a NaN, and are right for any argument.
//
// Each polynomial is a minimax fit; its comment gives the range and the error before rounding.
#pragma once

#include "cpu/simd/simd.h"

namespace skiff::cpu::SKIFF_ISA {

inline constexpr float kLog2E = 1.44269504F;

/// Horner's rule in place, highest power first. Each step waits for the one before, so a caller
/// with several vectors passes them together.
template <int kCount, class... Rest>
SKIFF_INLINE void polynomial(Vec (&x)[kCount], float first, Rest... rest) {
  Vec sums[kCount];
  SKIFF_UNROLL for (Vec& sum : sums) sum = splat(first);
  const auto step = [&](float term) SKIFF_LAMBDA {
    SKIFF_UNROLL for (int i = 0; i < kCount; ++i) sums[i] = fma(sums[i], x[i], splat(term));
  };
  (step(rest), ...);
  SKIFF_UNROLL for (int i = 0; i < kCount; ++i) x[i] = sums[i];
}
template <class... Terms>
SKIFF_INLINE Vec polynomial(Vec x, Terms... terms) {
  Vec one[] = {x};
  polynomial(one, terms...);
  return one[0];
}

/// 2^f for |f| <= 0.5, of a vector or of several. Relative error 9e-8.
SKIFF_INLINE auto exp2_fraction(auto&& f) {
  return polynomial(f, 0.00132647426F, 0.00967151801F, 0.0555073376F, 0.24022242F, 0.693146978F,
                    1.0F);
}

/// 2^t as power * 2^fraction.
struct Exponent {
  Vec power;
  Vec fraction;
};

/// For t in -127..128, whose ends give a power of 0 and of infinity. Adding 1.5 * 2^23 rounds t to
/// an integer in the low bits, and the 127 is the bias that it needs as an exponent.
/// With a `unit` that is a power of two, both t and the fraction come multiplied by it.
SKIFF_INLINE Exponent split_exponent(Vec t, float unit = 1) {
  const float rounder = (0x1.8p23F + 127) * unit;
  const Vec rounded = t + rounder;
  return {from_bits(bits_of(rounded) << 23), t - (rounded - rounder)};
}

/// 2^t for t <= 0, without subnormal results.
SKIFF_INLINE Vec exp2_negative(Vec t) {
  const auto [power, fraction] = split_exponent(max(t, splat(-127)));
  return exp2_fraction(fraction) * power;
}

/// 2^t - 1 for t <= 0, which keeps its relative accuracy near zero.
SKIFF_INLINE Vec exp2_minus_one(Vec t) {
  const auto [power, f] = split_exponent(max(t, splat(-127)));
  const Vec slope = polynomial(f, 0.000154035216F, 0.00133907407F, 0.00961823749F, 0.0555035742F,
                               0.240226498F, 0.693147188F);  // relative error 1e-8
  return fma(slope * f, power, power - 1);
}

SKIFF_INLINE Vec round(Vec x) {
  const Vec size = abs(x);
  return size < 0x1p23F ? with_sign_of((size + 0x1p23F) - 0x1p23F, x) : x;
}

SKIFF_INLINE Vec exp(Vec x) {
  x = clamp(x, splat(-105), splat(89));
  const Vec n = round(x * kLog2E);
  // ln 2 in two parts, of which the first multiplies exactly.
  const Vec rest = fma(n, splat(2.12194440e-4F), fma(n, splat(-0.693359375F), x));
  // 2^n in two factors, as it may itself be past the range of a float.
  const Vec half = round(n * 0.5F);
  return exp2_fraction(rest * kLog2E) * split_exponent(half).power * split_exponent(n - half).power;
}

SKIFF_INLINE Vec sigmoid(Vec x) {
  const auto [power, fraction] = split_exponent(clamp(x * -kLog2E, splat(-126), splat(128)));
  return quotient(splat(1), fma(exp2_fraction(fraction), power, splat(1)));
}

/// x * sigmoid(x * scale), in place. It divides anyway, so 2^fraction is a ratio of two quadratics,
/// with a relative error of 4e-7. Counted in quarters, both lie between 1 and 2 and cannot
/// overflow.
template <int kCount>
SKIFF_INLINE void swish(Vec (&x)[kCount], float scale) {
  Exponent parts[kCount];
  SKIFF_UNROLL for (int i = 0; i < kCount; ++i) {
    const Vec t = x[i] * (scale * -kLog2E / 4);
    parts[i] = split_exponent(clamp(t, splat(-126 / 4.0F), splat(128 / 4.0F)), 1 / 4.0F);
  }
  SKIFF_UNROLL for (int i = 0; i < kCount; ++i) {
    const auto [power, f] = parts[i];
    const Vec even = fma(f, f, splat(1.56494438F));
    const Vec above = fma(f, splat(2.16946F), even);
    const Vec below = fma(f, splat(-2.16946F), even);
    x[i] = quotient(x[i], fma(above, power, below)) * below;
  }
}

SKIFF_INLINE Vec tanh(Vec x) {
  const Vec e = exp2_minus_one(abs(x) * (-2 * kLog2E));
  return with_sign_of(e / (e + 2), x);
}

SKIFF_INLINE Vec erf(Vec x) {
  // log2(erfc(a)) / a on 0..4, past which erf rounds to 1. Relative error 4e-8.
  const Vec a = min(abs(x), splat(4));
  const Vec slope =
      polynomial(a, -5.86466093e-05F, 0.00054904618F, -0.00180407708F, -0.000299380274F,
                 0.0278772592F, -0.148330537F, -0.918443356F, -1.62790709F);
  return with_sign_of(exp2_minus_one(slope * a), x);
}

/// x * Phi(x) = max(x, 0) - |x| * Phi(-|x|), which needs no division. In place.
template <int kCount>
SKIFF_INLINE void gelu(Vec (&x)[kCount]) {
  Vec a[kCount];
  Vec t[kCount];
  SKIFF_UNROLL for (int i = 0; i < kCount; ++i) t[i] = a[i] = min(abs(x[i]), splat(10));
  // log2(Phi(-a)), fitted on 0..6 for an absolute error of 7e-7. It keeps falling beyond.
  polynomial(t, -0.0005001924F, 0.00728191545F, -0.0523421208F, -0.459415218F, -1.15105159F,
             -1.00000191F);
  SKIFF_UNROLL for (int i = 0; i < kCount; ++i) {
    const Exponent split = split_exponent(t[i]);
    a[i] *= split.power;
    t[i] = split.fraction;
  }
  exp2_fraction(t);
  SKIFF_UNROLL for (int i = 0; i < kCount; ++i) x[i] = fma(-a[i], t[i], max(x[i], Vec{}));
}

}  // namespace skiff::cpu::SKIFF_ISA
