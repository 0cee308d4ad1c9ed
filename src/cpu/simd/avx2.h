// AVX2 with FMA: 16 registers of 8 floats. portable.h says what each name must mean.
#pragma once

#include <immintrin.h>

namespace skiff::cpu::SKIFF_ISA {

using Vec = float __attribute__((vector_size(32)));

// Twelve sums, a row of B and one broadcast fill the registers.
inline constexpr int kTileRows[] = {8, 6, 4};

SKIFF_INLINE Vec fma(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }
SKIFF_INLINE Vec min(Vec a, Vec b) { return _mm256_min_ps(b, a); }
SKIFF_INLINE Vec max(Vec a, Vec b) { return _mm256_max_ps(b, a); }
SKIFF_INLINE Vec sqrt(Vec x) { return _mm256_sqrt_ps(x); }

SKIFF_INLINE Vec in_register(Vec x) {
  asm("" : "+x"(x));
  return x;
}

SKIFF_INLINE Vec load_part(const float* from, int count) {
  const __m256i lane = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
  return _mm256_maskload_ps(from, _mm256_cmpgt_epi32(_mm256_set1_epi32(count), lane));
}

// In pieces, because the masked store is microcoded on AMD's cores.
SKIFF_INLINE void store_part(float* to, Vec x, int count) {
  __m128 rest = _mm256_castps256_ps128(x);
  if ((count & 4) != 0) {
    _mm_storeu_ps(to, rest);
    rest = _mm256_extractf128_ps(x, 1);
    to += 4;
  }
  if ((count & 2) != 0) {
    _mm_storeu_si64(to, _mm_castps_si128(rest));
    rest = _mm_movehl_ps(rest, rest);
    to += 2;
  }
  if ((count & 1) != 0) _mm_store_ss(to, rest);
}

// For sparse_gemm.cpp: a panel's width, and the steps of depth that keep a tile's weights in L1.
#define SKIFF_SKIPS_ZEROS
inline constexpr int kSparseVectors = 2;
inline constexpr int kSparseDepth = 64;
/// A bit for each lane that is not zero, a NaN included.
SKIFF_INLINE uint64_t nonzero_lanes(Vec x) {
  return static_cast<uint32_t>(_mm256_movemask_ps(_mm256_cmp_ps(x, Vec{}, _CMP_NEQ_UQ)));
}

using Quad = const float*;
SKIFF_INLINE Quad load_quad(const float* from) { return from; }
template <int kIndex>
SKIFF_INLINE Vec fma_quad(Quad a, Vec b, Vec c) {
  // In assembly, so that a sum keeps its register. GCC moves and spills those of a 6 x 16 tile,
  // which costs a Zen 3 5%.
  asm("vfmadd231ps %2, %1, %0" : "+x"(c) : "x"(_mm256_set1_ps(a[kIndex])), "x"(b));
  return c;
}

}  // namespace skiff::cpu::SKIFF_ISA
