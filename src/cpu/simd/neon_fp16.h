// fp16 on ARMv8.2. Only a product that is also summed in fp16 is faster than in floats.
// avx512_bf16.h says what each name must mean.
#pragma once

#include "cpu/simd/half_tile.h"
#include "cpu/simd/neon_in_order.h"

namespace skiff::cpu::SKIFF_ISA {

inline constexpr char kHalfName[] = "fp16";
using Half = float16_t;
using HalfOperands = HalfOperandsOf<Half>;

inline constexpr int kSumLanes = 8;
inline constexpr int kLaneDepth = 1;
inline constexpr int kRunDepth = 64;
inline constexpr int kHalfTileRows[] = {8, 8};
inline constexpr int kRowGroup = 1;
inline constexpr int kStepDepth = 8;
inline constexpr int kBlockRows = 96;
inline constexpr int kBlockDepth = 256;
inline constexpr int kHalfSpeedup = 2;

SKIFF_INLINE void start_tiles() {}
SKIFF_INLINE void end_tiles() {}

SKIFF_INLINE void store_halves(Half* to, Vec x) { vst1_f16(to, vcvt_f16_f32(x)); }
SKIFF_INLINE void store_weights(Half* to, const Vec (&rows)[kLaneDepth]) {
  store_halves(to, rows[0]);
}

using HalfSums = float16x8_t;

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

struct HalfProduct {
  using Sums = HalfSums;
  static constexpr int kFactors = 4;
  template <int kFactor>
  SKIFF_INLINE static void add(Sums& sums, Vec weights, Vec factors) {
    asm volatile("fmla %0.8h, %1.8h, %2.h[%3]"
                 : "+w"(sums)
                 : "w"(weights), "x"(factors), "i"(kFactor));
  }
};

/// Takes the next run off the operands.
template <int kRows, int kVectors, int kStride>
SKIFF_INLINE void add_run(HalfSums (&sums)[kRows * kVectors], HalfOperands& in) {
  if constexpr (kHasInOrderLoop<kRows, kVectors>) {
    if (in.in_order) {
      const int64_t steps = (lesser(in.depth, kRunDepth) + kStepDepth - 1) / kStepDepth;
      const Half* rows[kRows];
      SKIFF_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = in.a + r * kStride;
      InOrderTile<HalfProduct, kRows, Half>::add(sums, rows, 0, in.b, 2 * steps,
                                                 {in.ahead, in.pace / 2});
      // The factors need the first 16 registers. Without this, GCC gives those to the sums.
      asm volatile("" ::: "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7");
      return in.skip<kStepDepth, kVectors * kSumLanes>(steps);
    }
  }
  const auto add = [&](const Half* a, const Half* b) SKIFF_LAMBDA {
    float16x8_t rows[kRows];
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = vld1q_f16(a + r * kStride);
    add_lanes<0, kRows, kVectors>(sums, rows, b);
  };
  in.take_steps<kStepDepth, kVectors * kSumLanes>(kRunDepth, add);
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

template <int kRows, int kVectors, int kStride, int kWidth>
void sum_tile(const HalfOperands& given, Vec (*totals)[kWidth]) {
  HalfOperands in = given;
  do {
    const bool is_first = in.a == given.a;
    HalfSums sums[kRows * kVectors] = {};
    add_run<kRows, kVectors, kStride>(sums, in);
    const auto keep = [&](bool adds) SKIFF_LAMBDA {
      SKIFF_UNROLL for (int i = 0; i < 2 * kRows * kVectors; ++i) {
        Vec& total = totals[i / (2 * kVectors)][i % (2 * kVectors)];
        const Vec sum = floats_of(sums[i / 2], i % 2);
        total = adds ? total + sum : sum;
      }
    };
    is_first ? keep(false) : keep(true);
  } while (in.depth > 0);
}

}  // namespace skiff::cpu::SKIFF_ISA
