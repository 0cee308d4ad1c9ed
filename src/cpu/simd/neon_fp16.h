// fp16 on ARMv8.2. Only a product that is also summed in fp16 is faster than in floats.
// avx512_bf16.h says what each name must mean.
#pragma once

#include "cpu/simd/simd.h"

namespace skiff::cpu::SKIFF_ISA {

inline constexpr char kHalfName[] = "fp16";
using Half = float16_t;

using HalfSums = float16x8_t;
inline constexpr int kSumLanes = 8;
inline constexpr int kHalfTileRows[] = {8, 8};
inline constexpr int kLaneDepth = 1;
inline constexpr int kStepDepth = 8;
inline constexpr int kRunDepth = 64;

SKIFF_INLINE void store_halves(Half* to, Vec x) { vst1_f16(to, vcvt_f16_f32(x)); }
SKIFF_INLINE void store_weights(Half* to, const Vec (&rows)[kLaneDepth]) {
  store_halves(to, rows[0]);
}

// Assembly, because GCC 12 first copies the lane to a whole vector.
template <int kLane, int kRows, int kVectors>
SKIFF_INLINE void add_lanes(HalfSums (&sums)[kRows * kVectors], const float16x8_t (&a)[kRows],
                            const Half* b) {
  SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
    const float16x8_t weights = vld1q_f16(b + (kLane * kVectors + v) * kSumLanes);
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
      asm("fmla %0.8h, %1.8h, %2.h[%3]"
          : "+w"(sums[r * kVectors + v])
          : "w"(weights), "x"(a[r]), "i"(kLane));
    }
  }
  if constexpr (kLane + 1 < kStepDepth) add_lanes<kLane + 1, kRows, kVectors>(sums, a, b);
}

template <int kRows, int kVectors, int kStride>
SKIFF_INLINE void add_products(HalfSums (&sums)[kRows * kVectors], const Half* a, const Half* b) {
  float16x8_t rows[kRows];
  SKIFF_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = vld1q_f16(a + r * kStride);
  add_lanes<0, kRows, kVectors>(sums, rows, b);
}

// Assembly, because GCC first copies each half to a register of its own.
SKIFF_INLINE Vec floats_of(HalfSums sums, int part) {
  Vec floats;
  if (part == 0) {
    asm("fcvtl %0.4s, %1.4h" : "=w"(floats) : "w"(sums));
  } else {
    asm("fcvtl2 %0.4s, %1.8h" : "=w"(floats) : "w"(sums));
  }
  return floats;
}

}  // namespace skiff::cpu::SKIFF_ISA
