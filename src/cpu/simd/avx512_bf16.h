// Products of bf16 on AVX-512.
#pragma once

#include "cpu/simd/avx512_bf16_rounding.h"

namespace skiff::cpu::SKIFF_ISA {

/// As kTileRows. A tile's height is a multiple of kRowGroup, and the rows beyond A's are ignored.
inline constexpr int kHalfTileRows[] = {6, 6, 6, 6};
inline constexpr int kRowGroup = 1;
inline constexpr int kStepDepth = 2;
/// The part of A that is rounded at one time. A panel's share of its depth stays in L1.
inline constexpr int kBlockRows = 96;
inline constexpr int kBlockDepth = 256;
/// As HalfKernels::speedup.
inline constexpr int kHalfSpeedup = 2;

/// These come before a GEMM's first tile, and after its last.
SKIFF_INLINE void start_tiles() {}
SKIFF_INLINE void end_tiles() {}

/// The sums of a tile. The rows of A are kStride apart.
template <int kRows, int kVectors, int kStride, int kWidth>
void sum_tile(const HalfOperands& given, Vec (*totals)[kWidth]) {
  HalfOperands in = given;
  Vec sums[kRows * kVectors] = {};
  const auto add = [&](const Half* a, const Half* b) SKIFF_LAMBDA {
    Vec weights[kVectors];
    SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
      weights[v] = load(reinterpret_cast<const float*>(b) + v * kLanes);
    }
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
      uint32_t pair = 0;
      __builtin_memcpy(&pair, a + r * kStride, sizeof pair);
      const Bits pairs = pair + Bits{};
      // Assembly, because GCC copies the sums around the intrinsic.
      SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
        asm("vdpbf16ps %2, %1, %0" : "+v"(sums[r * kVectors + v]) : "v"(pairs), "v"(weights[v]));
      }
    }
  };
  in.take_steps<kStepDepth, kVectors * kSumLanes>(in.depth, add);
  SKIFF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) totals[i / kVectors][i % kVectors] =
      sums[i];
}

}  // namespace skiff::cpu::SKIFF_ISA
