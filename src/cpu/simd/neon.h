// ARMv8.0 NEON: 32 registers of 4 floats. portable.h says what each name must mean.
#pragma once

#include <arm_neon.h>

namespace skiff::cpu::SKIFF_ISA {

using Vec = float32x4_t;

// Sixteen sums keep even four FMA pipes busy, and leave each row a register for four elements of A.
inline constexpr int kTileRows[] = {8, 8};

SKIFF_INLINE Vec fma(Vec a, Vec b, Vec c) { return vfmaq_f32(c, a, b); }
SKIFF_INLINE Vec min(Vec a, Vec b) { return vminq_f32(a, b); }
SKIFF_INLINE Vec max(Vec a, Vec b) { return vmaxq_f32(a, b); }
SKIFF_INLINE Vec sqrt(Vec x) { return vsqrtq_f32(x); }

SKIFF_INLINE Vec in_register(Vec x) { return x; }

// One load serves four steps, since an FMA can take its factor from any lane.
using Quad = Vec;
SKIFF_INLINE Quad load_quad(const float* from) { return vld1q_f32(from); }
template <int kIndex>
SKIFF_INLINE Vec fma_quad(Quad a, Vec b, Vec c) {
  return vfmaq_laneq_f32(c, b, a, kIndex);
}

}  // namespace skiff::cpu::SKIFF_ISA
