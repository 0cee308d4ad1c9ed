// ARMv7 NEON: 16 registers of 4 floats. portable.h says what each name must mean.
//
// It takes subnormals as zero whatever the mode, which is why only Clang turns plain vector
// arithmetic into it. Divisions and square roots go lane by lane through VFP, and so are exact.
#pragma once

#include <arm_neon.h>

namespace skiff::cpu::SKIFF_ISA {

using Vec = float __attribute__((vector_size(16)));

// Eight sums, four elements of A for each row, and a row of B leave two registers.
inline constexpr int kTileRows[] = {4, 4};

// Not fused: that needs VFPv4, and even there cannot take its factor from a lane.
SKIFF_INLINE Vec fma(Vec a, Vec b, Vec c) { return vmlaq_f32(c, a, b); }
SKIFF_INLINE Vec min(Vec a, Vec b) { return vminq_f32(a, b); }
SKIFF_INLINE Vec max(Vec a, Vec b) { return vmaxq_f32(a, b); }
SKIFF_INLINE Vec sqrt(Vec x) {
  SKIFF_UNROLL for (int i = 0; i < 4; ++i) x[i] = __builtin_sqrtf(x[i]);
  return x;
}

/// Each of Newton's steps doubles the estimate's 8 bits. The reciprocal of a quarter of `b` is
/// never subnormal.
SKIFF_INLINE Vec quotient(Vec a, Vec b) {
  const Vec quarter = b * 0.25F;
  Vec reciprocal = vrecpeq_f32(quarter);
  reciprocal *= vrecpsq_f32(quarter, reciprocal);
  reciprocal *= vrecpsq_f32(quarter, reciprocal);
  return a * 0.25F * reciprocal;
}

SKIFF_INLINE Vec in_register(Vec x) { return x; }

using Quad = Vec;
SKIFF_INLINE Quad load_quad(const float* from) { return vld1q_f32(from); }
// Volatile assembly, because Clang otherwise loads four rows of B at once, and spills the sums.
template <int kIndex>
SKIFF_INLINE Vec fma_quad(Quad a, Vec b, Vec c) {
  const float32x2_t half = kIndex < 2 ? vget_low_f32(a) : vget_high_f32(a);
  asm volatile("vmla.f32 %q0, %q1, %P2[%c3]" : "+w"(c) : "w"(b), "t"(half), "i"(kIndex % 2));
  return c;
}

}  // namespace skiff::cpu::SKIFF_ISA
