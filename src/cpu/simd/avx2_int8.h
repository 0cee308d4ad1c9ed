// Integers on AVX2 and AVX-VNNI. portable_int8.h says what each name must mean.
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

// Pieces that went through memory would stall the load of the whole.
SKIFF_INLINE Bytes load_part(const int8_t* from, int count) {
  const auto quads = as<Ints>(load_part(reinterpret_cast<const float*>(from), count / 4));
  if (count % 4 == 0) return as<Bytes>(quads);
  const int8_t* rest = from + count / 4 * 4;
  int32_t last = count % 2 != 0 ? static_cast<uint8_t>(from[count - 1]) : 0;
  if ((count & 2) != 0) last = last << 16 | load_as<uint16_t>(rest);
  return as<Bytes>(Ints{0, 1, 2, 3, 4, 5, 6, 7} == count / 4 ? last + Ints{} : quads);
}

SKIFF_INLINE Vec round_product(Vec a, Vec b) { return fma(a, b, splat(kRounder)); }

// The dot products are assembly, because GCC copies the sums around each intrinsic, or reorders
// their additions, until a tile spills.
#if defined(SKIFF_ISA_avx_vnni)
SKIFF_INLINE Ints dot_pairs(Ints sums, Words a, Words b) {
  asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
  return sums;
}

#define SKIFF_HAS_QUADS 1
inline constexpr int8_t kQuadFlip = -128;
SKIFF_INLINE Ints dot_quads(Ints sums, Bytes a, Bytes b) {
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
  return sums;
}
#else
SKIFF_INLINE Ints dot_pairs(Ints sums, Words a, Words b) {
  Ints products;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sums), "=x"(products) : "x"(a), "x"(b));
  return sums;
}

// AVX2's product of bytes saturates.
#define SKIFF_HAS_QUADS 0
inline constexpr int8_t kQuadFlip = 0;

// For sparse_gemm.cpp.
#define SKIFF_SKIPS_ZERO_BYTES
/// The sums of neighbouring products, saturated. `a` is unsigned.
SKIFF_INLINE Words dot_byte_pairs(Bytes a, Bytes b) {
  return as<Words>(_mm256_maddubs_epi16(as<__m256i>(a), as<__m256i>(b)));
}
/// Wraps around.
SKIFF_INLINE Words add_words(Words sums, Words x) {
  asm("vpaddw %1, %0, %0" : "+x"(sums) : "x"(x));
  return sums;
}
SKIFF_INLINE uint32_t sign_bits(Bytes x) {
  return static_cast<uint32_t>(_mm256_movemask_epi8(as<__m256i>(x)));
}
/// to[i] = from[numbers[i]], for eight bytes.
SKIFF_INLINE void pick_eight(const void* from, const void* numbers, void* to) {
  _mm_storeu_si64(to, _mm_shuffle_epi8(_mm_loadu_si64(from), _mm_loadu_si64(numbers)));
}
#endif

}  // namespace skiff::cpu::SKIFF_ISA
