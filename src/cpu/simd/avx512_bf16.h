// bf16 on AVX-512. It has a float's range, and its products are summed in floats.
#pragma once

#include "cpu/simd/simd.h"

namespace skiff::cpu::SKIFF_ISA {

inline constexpr char kHalfName[] = "bf16";
using Half = uint16_t;

/// The sums of one row of a tile, for one vector of weights.
using HalfSums = Vec;
inline constexpr int kSumLanes = 16;
/// As kTileRows.
inline constexpr int kHalfTileRows[] = {6, 6, 6, 6};
/// The depth that one lane of weights holds, and that one call of add_products() takes.
inline constexpr int kLaneDepth = 2;
inline constexpr int kStepDepth = 2;
/// If not 0, HalfSums have a short range, and take only so many products of scaled operands.
inline constexpr int kRunDepth = 0;

SKIFF_INLINE __m256i to_halves(Vec x) { return __builtin_bit_cast(__m256i, _mm512_cvtneps_pbh(x)); }

SKIFF_INLINE void store_halves(Half* to, Vec x) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), to_halves(x));
}

SKIFF_INLINE void store_weights(Half* to, const Vec (&rows)[kLaneDepth]) {
  const auto wide = [](Vec x) SKIFF_LAMBDA {
    return __builtin_bit_cast(Bits, _mm512_maskz_cvtepu16_epi32(kAllLanes, to_halves(x)));
  };
  store(reinterpret_cast<float*>(to), from_bits(wide(rows[0]) | wide(rows[1]) << 16));
}

/// One step of depth. The rows of `a` are kStride apart.
template <int kRows, int kVectors, int kStride>
SKIFF_INLINE void add_products(HalfSums (&sums)[kRows * kVectors], const Half* a, const Half* b) {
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
}

/// The lanes from part * kLanes on.
SKIFF_INLINE Vec floats_of(HalfSums sums, int /*part*/) { return sums; }

}  // namespace skiff::cpu::SKIFF_ISA
