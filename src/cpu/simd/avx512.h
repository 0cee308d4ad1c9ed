// AVX-512: 32 registers of 16 floats. portable.h says what each name must mean.
#pragma once

#include <immintrin.h>

namespace skiff::cpu::SKIFF_ISA {

using Vec = float __attribute__((vector_size(64)));

// Each row has a pointer of its own, and more than eight would not stay in registers.
inline constexpr int kTileRows[] = {8, 8, 8, 6};

// The unmasked intrinsics draw a false warning of an uninitialised value from GCC 12.
inline constexpr __mmask16 kAllLanes = 0xffff;

SKIFF_INLINE Vec fma(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }
SKIFF_INLINE Vec min(Vec a, Vec b) { return _mm512_maskz_min_ps(kAllLanes, b, a); }
SKIFF_INLINE Vec max(Vec a, Vec b) { return _mm512_maskz_max_ps(kAllLanes, b, a); }
SKIFF_INLINE Vec sqrt(Vec x) { return _mm512_maskz_sqrt_ps(kAllLanes, x); }

SKIFF_INLINE Vec in_register(Vec x) {
  asm("" : "+v"(x));
  return x;
}

SKIFF_INLINE Vec load_part(const float* from, int count) {
  return _mm512_maskz_loadu_ps(static_cast<__mmask16>((1U << count) - 1), from);
}
SKIFF_INLINE void store_part(float* to, Vec x, int count) {
  _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1U << count) - 1), x);
}

// As in avx2.h.
#define SKIFF_SKIPS_ZEROS
inline constexpr int kSparseVectors = 4;
inline constexpr int kSparseDepth = 48;
SKIFF_INLINE uint64_t nonzero_lanes(Vec x) { return _mm512_cmp_ps_mask(x, Vec{}, _CMP_NEQ_UQ); }

using Quad = const float*;
SKIFF_INLINE Quad load_quad(const float* from) { return from; }
template <int kIndex>
SKIFF_INLINE Vec fma_quad(Quad a, Vec b, Vec c) {
  return fma(_mm512_set1_ps(a[kIndex]), b, c);
}

}  // namespace skiff::cpu::SKIFF_ISA
