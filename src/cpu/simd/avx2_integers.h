// Integers on AVX2 and AVX-VNNI. portable_integers.h says what each name must mean.
#pragma once

namespace skiff::cpu::SKIFF_ISA {

SKIFF_INLINE Ints widen(const int8_t* from) {
  return as<Ints>(_mm256_cvtepi8_epi32(_mm_loadu_si64(from)));
}
SKIFF_INLINE Words widen_words(const int8_t* from) {
  return as<Words>(_mm256_cvtepi8_epi16(load_as<__m128i>(from)));
}

SKIFF_INLINE Bytes narrow(Ints a, Ints b, Ints c, Ints d) {
  const __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(as<__m256i>(a), as<__m256i>(b)),
                                           _mm256_packs_epi32(as<__m256i>(c), as<__m256i>(d)));
  return as<Bytes>(_mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
}

SKIFF_INLINE Vec round_product(Vec a, Vec b) { return fma(a, b, splat(kRounder)); }

// The dot products are assembly, because GCC copies the sums around each intrinsic, or reorders
// their additions, until a tile spills.
#if defined(SKIFF_ISA_avx_vnni)
SKIFF_INLINE Ints dot_pairs(Ints sums, Words a, Words b) {
  asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(a), "xm"(b));
  return sums;
}

#define SKIFF_HAS_QUADS 1
inline constexpr int8_t kQuadFlip = -128;
SKIFF_INLINE Ints dot_quads(Ints sums, Bytes a, Bytes b) {
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(a), "xm"(b));
  return sums;
}
#else
SKIFF_INLINE Ints dot_pairs(Ints sums, Words a, Words b) {
  Ints products;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sums), "=&x"(products) : "x"(a), "xm"(b));
  return sums;
}

// AVX2's product of bytes saturates.
#define SKIFF_HAS_QUADS 0
inline constexpr int8_t kQuadFlip = 0;
#endif

}  // namespace skiff::cpu::SKIFF_ISA
