// Integers on NEON, with or without its dot product. portable_int8.h says what each name must
// mean.
#pragma once

namespace skiff::cpu::SKIFF_ISA {

SKIFF_INLINE Ints widen(const int8_t* from) {
  const int8x8_t bytes = vreinterpret_s8_s32(vdup_n_s32(load_as<int32_t>(from)));
  return as<Ints>(vmovl_s16(vget_low_s16(vmovl_s8(bytes))));
}
SKIFF_INLINE Words widen_words(const int8_t* from) { return as<Words>(vmovl_s8(vld1_s8(from))); }

SKIFF_INLINE Bytes narrow(Ints a, Ints b, Ints c, Ints d) {
  const int16x8_t low = vqmovn_high_s32(vqmovn_s32(as<int32x4_t>(a)), as<int32x4_t>(b));
  const int16x8_t high = vqmovn_high_s32(vqmovn_s32(as<int32x4_t>(c)), as<int32x4_t>(d));
  return as<Bytes>(vqmovn_high_s16(vqmovn_s16(low), high));
}

SKIFF_INLINE Vec round_product(Vec a, Vec b) { return fma(a, b, splat(kRounder)); }

SKIFF_INLINE Ints dot_pairs(Ints sums, Words a, Words b) {
  const auto x = as<int16x8_t>(a);
  const auto y = as<int16x8_t>(b);
  const int32x4_t pairs =
      vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
  return as<Ints>(as<Bits>(sums) + as<Bits>(pairs));
}

/// 64 bits into the low half of a vector, at this very place among other volatile assembly. An
/// offset that is a constant becomes part of the instruction. It is for memory that was written
/// before the kernel was called, as the compiler is not told what is read.
SKIFF_INLINE void load_in_order(Words& x, const void* base, Index offset) {
  asm volatile("ldr %d0, [%1, %2]" : "=w"(x) : "r"(base), "ri"(offset));
}

/// Moves an offset or a pointer on, likewise.
template <int kBytes, class Address>
SKIFF_INLINE void advance_in_order(Address& address) {
  asm volatile("add %0, %0, %1" : "+r"(address) : "i"(kBytes));
}

inline constexpr int8_t kQuadFlip = 0;
#if defined(SKIFF_ISA_neon_dot)
#define SKIFF_HAS_QUADS 1
SKIFF_INLINE Ints dot_quads(Ints sums, Bytes a, Bytes b) {
  return as<Ints>(vdotq_s32(as<int32x4_t>(sums), as<int8x16_t>(a), as<int8x16_t>(b)));
}
#else
#define SKIFF_HAS_QUADS 0

// Products of eight bytes, as words. Volatile assembly keeps the order in which they are written.
#define SKIFF_WIDENS_BYTES
struct WideningBytes {
  using Eight = Words;  // its low half

  SKIFF_INLINE static void load(Eight& x, const void* base, Index offset) {
    asm volatile("ldr %d0, [%1, %2]" : "+w"(x) : "r"(base), "ri"(offset));
  }
  SKIFF_INLINE static void multiply(Words& products, Eight a, Eight b) {
    asm volatile("smull %0.8h, %1.8b, %2.8b" : "+w"(products) : "w"(a), "w"(b));
  }
  SKIFF_INLINE static void subtract_product(Words& products, Eight a, Eight b) {
    asm volatile("smlsl %0.8h, %1.8b, %2.8b" : "+w"(products) : "w"(a), "w"(b));
  }
  /// Adds two neighbouring words to each lane.
  SKIFF_INLINE static void add_pairs(Ints& sums, Words products) {
    asm volatile("sadalp %0.4s, %1.8h" : "+w"(sums) : "w"(products));
  }
  /// Lane i adds up the lanes of x[i].
  SKIFF_INLINE static Bits totals(const Ints (&x)[4]) {
    const auto at = [&](int i) SKIFF_LAMBDA { return as<int32x4_t>(x[i]); };
    return as<Bits>(vpaddq_s32(vpaddq_s32(at(0), at(1)), vpaddq_s32(at(2), at(3))));
  }
};
#endif

}  // namespace skiff::cpu::SKIFF_ISA
