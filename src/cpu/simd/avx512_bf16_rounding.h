// Rounding to bf16 on x86. It has a float's range, and its products are summed in floats.
#pragma once

#include "cpu/simd/half_tile.h"

namespace skiff::cpu::SKIFF_ISA {

inline constexpr char kHalfName[] = "bf16";
using Half = uint16_t;
using HalfOperands = HalfOperandsOf<Half>;

/// The columns in a vector of weights, and the depth that each holds.
inline constexpr int kSumLanes = 16;
inline constexpr int kLaneDepth = 2;
/// If not 0, sums have a short range, and take only so many products of scaled operands.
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

}  // namespace skiff::cpu::SKIFF_ISA
