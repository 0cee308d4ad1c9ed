// What the kernels for packed weights need of a set: 16-bit floats, and sums of products of bytes.
#pragma once

#include "cpu/simd/int8.h"

namespace skiff::cpu::SKIFF_ISA {

/// kLanes values of 16 bits, without their signs.
SKIFF_INLINE Bits widen_bits(const void* from) {
#if defined(SKIFF_ISA_avx512)
  return as<Bits>(_mm512_maskz_cvtepu16_epi32(kAllLanes, load_as<__m256i>(from)));
#elif defined(SKIFF_ISA_avx2)
  return as<Bits>(_mm256_cvtepu16_epi32(load_as<__m128i>(from)));
#elif defined(SKIFF_ISA_neon) || defined(SKIFF_ISA_neon_v7)
  return as<Bits>(vmovl_u16(load_as<uint16x4_t>(from)));
#else
  using Halves = uint16_t __attribute__((vector_size(sizeof(Vec) / 2)));
  return __builtin_convertvector(load_as<Halves>(__builtin_assume_aligned(from, 4)), Bits);
#endif
}

SKIFF_INLINE Vec load_bfloats(const void* from) { return from_bits(widen_bits(from) << 16); }

/// Exact, even while subnormal floats count as zero.
SKIFF_INLINE Vec load_halves(const void* from) {
#if defined(SKIFF_ISA_avx512)
  return _mm512_maskz_cvtph_ps(kAllLanes, load_as<__m256i>(from));
#elif defined(SKIFF_ISA_avx2)
  return _mm256_cvtph_ps(load_as<__m128i>(from));
#elif defined(SKIFF_ISA_neon)
  return vcvt_f32_f16(load_as<float16x4_t>(from));
#else
  constexpr uint32_t kRebias = 112U << 23;
  const Bits half = widen_bits(from);
  const auto exponent = as<Ints>(half & 0x7c00);
  const Bits normal = ((half & 0x7fff) << 13) + kRebias;
  const Bits subnormal = bits_of(from_bits(normal + (1U << 23)) - 0x1p-14F);
  const Bits size = exponent == 0 ? subnormal : exponent == 0x7c00 ? normal + kRebias : normal;
  return from_bits(size | (half & 0x8000) << 16);
#endif
}

/// sum += a[kIndex] * b. Left to itself, GCC moves AVX2's sums about until a tile spills.
template <int kIndex>
SKIFF_INLINE void add_quad_product(Vec& sum, Quad a, Vec b) {
#if defined(SKIFF_ISA_avx2)
  asm("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(splat(a[kIndex])), "x"(b));
#else
  sum = fma_quad<kIndex>(a, b, sum);
#endif
}

/// Four signed bytes in each lane. The address is a multiple of 4.
SKIFF_INLINE Bytes splat_quad(const int8_t* from) {
  return as<Bytes>(load_as<int32_t>(__builtin_assume_aligned(from, 4)) + Ints{});
}

// ByteSums adds up, in each lane, the products of four codes with four signed bytes:
//
//   kIsWide        whether it sums in 32 bits. If not, it sums in words: one for products 0 and 1
//                  and one for 2 and 3, or a word for each. They wrap around, so only the final
//                  sums must fit, and each sum of two neighbouring products
//   kCentre        what it takes from each code of 8 bits; smaller ones count as they are
//   kFlip          what such a code must be xor-ed with first
//   kNeedsStart    whether, for such codes, start() must get -kCentre times the sums of the bytes,
//                  as two words

#if SKIFF_HAS_QUADS

struct ByteSums {
  static constexpr bool kIsWide = true;
  static constexpr int kCentre = kQuadFlip == 0 ? 128 : 0;
  static constexpr int8_t kFlip = kQuadFlip == 0 ? -128 : 0;
  static constexpr bool kNeedsStart = false;

  SKIFF_INLINE void start(int32_t /*words*/) { sums = Ints{}; }
  SKIFF_INLINE void add(Bytes codes, Bytes quad) { sums = dot_quads(sums, codes, quad); }
  SKIFF_INLINE Ints total() const { return sums; }

  Ints sums;
};

#elif defined(SKIFF_ISA_avx2)

struct ByteSums {
  static constexpr bool kIsWide = false;
  static constexpr int kCentre = 128;
  static constexpr int8_t kFlip = 0;
  static constexpr bool kNeedsStart = true;

  SKIFF_INLINE void start(int32_t words) { sums = as<Words>(words + Ints{}); }
  SKIFF_INLINE void add(Bytes codes, Bytes quad) {
    Words products;
    asm("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
        : "+x"(sums), "=x"(products)
        : "x"(codes), "x"(quad));
  }
  SKIFF_INLINE Ints total() const {
    return as<Ints>(_mm256_madd_epi16(as<__m256i>(sums), _mm256_set1_epi16(1)));
  }

  Words sums;
};

#elif defined(SKIFF_ISA_neon) || defined(SKIFF_ISA_neon_v7)

struct ByteSums {
  static constexpr bool kIsWide = false;
  static constexpr int kCentre = 128;
  static constexpr int8_t kFlip = -128;
  static constexpr bool kNeedsStart = false;

  SKIFF_INLINE void start(int32_t /*words*/) { low = high = vdupq_n_s16(0); }
  SKIFF_INLINE void add(Bytes codes, Bytes quad) {
    const auto a = as<int8x16_t>(codes);
    const auto b = as<int8x16_t>(quad);
    low = vmlal_s8(low, vget_low_s8(a), vget_low_s8(b));
#if defined(SKIFF_ISA_neon)
    high = vmlal_high_s8(high, a, b);
#else
    high = vmlal_s8(high, vget_high_s8(a), vget_low_s8(b));
#endif
  }
  SKIFF_INLINE Ints total() const {
    const int32x4x2_t pairs = vuzpq_s32(vpaddlq_s16(low), vpaddlq_s16(high));
    return as<Ints>(pairs.val[0] + pairs.val[1]);
  }

  int16x8_t low;
  int16x8_t high;
};

#else

struct ByteSums {
  using Wrapping = uint16_t __attribute__((vector_size(sizeof(Vec))));
  static constexpr bool kIsWide = false;
  static constexpr int kCentre = 128;
  static constexpr int8_t kFlip = -128;
  static constexpr bool kNeedsStart = false;

  SKIFF_INLINE static Wrapping odd(Bytes x) { return as<Wrapping>(as<Words>(x) >> 8); }
  SKIFF_INLINE static Wrapping even(Bytes x) { return odd(as<Bytes>(as<Wrapping>(x) << 8)); }

  SKIFF_INLINE void start(int32_t /*words*/) { sums = Wrapping{}; }
  SKIFF_INLINE void add(Bytes codes, Bytes quad) {
    sums += even(codes) * even(quad) + odd(codes) * odd(quad);
  }
  SKIFF_INLINE Ints total() const {
    return (as<Ints>(sums) >> 16) + (as<Ints>(as<Bits>(sums) << 16) >> 16);
  }

  Wrapping sums;
};

#endif

/// The tile of the integer kernels, in rows and in vectors.
#if defined(SKIFF_ISA_avx512)
inline constexpr int kByteTile[] = {6, 2};
#elif defined(SKIFF_ISA_neon_dot)
inline constexpr int kByteTile[] = {4, 4};
#elif defined(SKIFF_ISA_neon_v7)
inline constexpr int kByteTile[] = {4, 1};
#else
inline constexpr int kByteTile[] = {4, 2};
#endif

}  // namespace skiff::cpu::SKIFF_ISA
