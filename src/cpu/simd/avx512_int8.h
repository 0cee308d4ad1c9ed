// Integers on AVX-512 with VNNI. portable_int8.h says what each name must mean.
#pragma once

namespace skiff::cpu::SKIFF_ISA {

SKIFF_INLINE Ints widen(const int8_t* from) {
  return as<Ints>(_mm512_maskz_cvtepi8_epi32(kAllLanes, load_as<__m128i>(from)));
}
SKIFF_INLINE Words widen_words(const int8_t* from) {
  return as<Words>(_mm512_cvtepi8_epi16(load_as<__m256i>(from)));
}

SKIFF_INLINE Bytes narrow(Ints a, Ints b, Ints c, Ints d) {
  const __m512i bytes = _mm512_packs_epi16(_mm512_packs_epi32(as<__m512i>(a), as<__m512i>(b)),
                                           _mm512_packs_epi32(as<__m512i>(c), as<__m512i>(d)));
  const Ints order{0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  return as<Bytes>(_mm512_maskz_permutexvar_epi32(kAllLanes, as<__m512i>(order), bytes));
}

SKIFF_INLINE Bytes load_part(const int8_t* from, int count) {
  return as<Bytes>(_mm512_maskz_loadu_epi8((uint64_t{1} << count) - 1, from));
}
SKIFF_INLINE void store_part(int8_t* to, Bytes x, int count) {
  _mm512_mask_storeu_epi8(to, (uint64_t{1} << count) - 1, as<__m512i>(x));
}

SKIFF_INLINE Vec round_product(Vec a, Vec b) { return fma(a, b, splat(kRounder)); }

// The dot products are assembly, because GCC copies the sums around each intrinsic.
SKIFF_INLINE Ints dot_pairs(Ints sums, Words a, Words b) {
  asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
  return sums;
}

#define SKIFF_HAS_QUADS 1
inline constexpr int8_t kQuadFlip = -128;
SKIFF_INLINE Ints dot_quads(Ints sums, Bytes a, Bytes b) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
  return sums;
}

}  // namespace skiff::cpu::SKIFF_ISA
