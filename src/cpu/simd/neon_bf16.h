// Products of bf16 on ARMv8.6. `bfmmla` multiplies 2 rows by 2 columns over a depth of 4, and sums
// in floats. avx512_bf16.h says what each name must mean.
#pragma once

#include "cpu/simd/half_tile.h"

namespace skiff::cpu::SKIFF_ISA {

inline constexpr char kHalfName[] = "bf16";
using Half = uint16_t;
using HalfOperands = HalfOperandsOf<Half>;

inline constexpr int kSumLanes = 4;
inline constexpr int kLaneDepth = 4;
inline constexpr int kRunDepth = 0;
inline constexpr int kHalfTileRows[] = {8, 8};
inline constexpr int kRowGroup = 2;
inline constexpr int kStepDepth = 8;
inline constexpr int kBlockRows = 96;
inline constexpr int kBlockDepth = 256;
// Not measured: four times at the peak of a Cortex-X2, less something for rounding A.
inline constexpr int kHalfSpeedup = 3;

SKIFF_INLINE void start_tiles() {}
SKIFF_INLINE void end_tiles() {}

SKIFF_INLINE uint16x4_t to_halves(Vec x) { return vreinterpret_u16_bf16(vcvt_bf16_f32(x)); }
SKIFF_INLINE void store_halves(Half* to, Vec x) { vst1_u16(to, to_halves(x)); }
SKIFF_INLINE void store_weights(Half* to, const Vec (&rows)[kLaneDepth]) {
  const uint16x4x4_t halves{
      {to_halves(rows[0]), to_halves(rows[1]), to_halves(rows[2]), to_halves(rows[3])}};
  vst4_u16(to, halves);
}

/// The rows of A come interleaved: the first of a pair holds the first half of each step for both.
template <int kRows, int kVectors, int kStride, int kWidth>
void sum_tile(const HalfOperands& given, Vec (*totals)[kWidth]) {
  constexpr int kColumnPairs = 2 * kVectors;
  HalfOperands in = given;
  Vec sums[kRows / 2][kColumnPairs] = {};
  const auto add = [&](const Half* a, const Half* b) SKIFF_LAMBDA {
    SKIFF_UNROLL for (int half = 0; half < 2; ++half) {
      bfloat16x8_t weights[kColumnPairs];
      SKIFF_UNROLL for (int c = 0; c < kColumnPairs; ++c) {
        weights[c] = vreinterpretq_bf16_u16(vld1q_u16(b + (half * kColumnPairs + c) * 8));
      }
      SKIFF_UNROLL for (int r = 0; r < kRows / 2; ++r) {
        const bfloat16x8_t rows = vreinterpretq_bf16_u16(vld1q_u16(a + (2 * r + half) * kStride));
        SKIFF_UNROLL for (int c = 0; c < kColumnPairs; ++c) {
          sums[r][c] = vbfmmlaq_f32(sums[r][c], rows, weights[c]);
        }
      }
    }
  };
  in.take_steps<kStepDepth, kVectors * kSumLanes>(in.depth, add);

  SKIFF_UNROLL for (int r = 0; r < kRows / 2; ++r) {
    SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vec left = sums[r][2 * v];
      const Vec right = sums[r][2 * v + 1];
      totals[2 * r][v] = __builtin_shufflevector(left, right, 0, 1, 4, 5);
      totals[2 * r + 1][v] = __builtin_shufflevector(left, right, 2, 3, 6, 7);
    }
  }
}

}  // namespace skiff::cpu::SKIFF_ISA
