// Integers on RISC-V's vector extension. portable_int8.h says what each name must mean.
#pragma once

namespace skiff::cpu::SKIFF_ISA {

/// The narrow operands of widening instructions, which fill a part of a register.
using QuarterBytes = int8_t __attribute__((vector_size(kLanes)));
using HalfBytes = int8_t __attribute__((vector_size(kWordLanes)));
using HalfWords = int16_t __attribute__((vector_size(kWordLanes)));

/// As many lanes as `Part` has: every kStep-th, from kFirst on, of `a` followed by `b`.
template <class Part, int kFirst, int kStep = 1, class Vector, int... kLane>
SKIFF_INLINE Part lanes_of(Vector a, Vector b = {}) {
  if constexpr (sizeof...(kLane) * sizeof a[0] == sizeof(Part)) {
    return __builtin_shufflevector(a, b, (kFirst + kLane * kStep)...);
  } else {
    return lanes_of<Part, kFirst, kStep, Vector, kLane..., sizeof...(kLane)>(a, b);
  }
}

SKIFF_INLINE Ints widen(const int8_t* from) {
  return __builtin_convertvector(load_as<QuarterBytes>(from), Ints);
}
SKIFF_INLINE Words widen_words(const int8_t* from) {
  return __builtin_convertvector(load_as<HalfBytes>(from), Words);
}

SKIFF_INLINE Bytes narrow(Ints a, Ints b, Ints c, Ints d) {
  const auto clip = [](Ints x) SKIFF_LAMBDA {
    x = __builtin_elementwise_min(__builtin_elementwise_max(x, Ints{} - 128), Ints{} + 127);
    return __builtin_convertvector(x, QuarterBytes);
  };
  return lanes_of<Bytes, 0>(lanes_of<HalfBytes, 0>(clip(a), clip(b)),
                            lanes_of<HalfBytes, 0>(clip(c), clip(d)));
}

SKIFF_INLINE Bytes load_part(const int8_t* from, int count) {
  Bytes x{};
  __riscv_vse8(reinterpret_cast<int8_t*>(&x), __riscv_vle8_v_i8m1(from, count), count);
  return x;
}
SKIFF_INLINE void store_part(int8_t* to, Bytes x, int count) {
  __riscv_vse8(to, __riscv_vle8_v_i8m1(reinterpret_cast<const int8_t*>(&x), count), count);
}

// Shifts the significand, because vfcvt.rtz stops qemu 7.2, under which these kernels are tested.
SKIFF_INLINE Ints to_ints(Vec x) {
  const Bits size = bits_of(abs(x));
  const Bits shift = __builtin_elementwise_min(127 + 23 - (size >> 23), Bits{} + 31);
  const auto whole = as<Ints>(((size & 0x7fffff) | 0x800000) >> shift);
  return x < 0 ? -whole : whole;
}

SKIFF_INLINE Vec round_product(Vec a, Vec b) { return fma(a, b, splat(kRounder)); }

/// vwmacc. Sums wrap around.
SKIFF_INLINE Ints add_products(Ints sums, HalfWords a, HalfWords b) {
  const Ints products = __builtin_convertvector(a, Ints) * __builtin_convertvector(b, Ints);
  return as<Ints>(as<Bits>(sums) + as<Bits>(products));
}

template <int kWord>
SKIFF_INLINE HalfWords word_of_pairs(Words x) {
  return lanes_of<HalfWords, kWord, 2>(x);
}

SKIFF_INLINE Ints dot_pairs(Ints sums, Words a, Words b) {
  sums = add_products(sums, word_of_pairs<0>(a), word_of_pairs<0>(b));
  return add_products(sums, word_of_pairs<1>(a), word_of_pairs<1>(b));
}

#define SKIFF_HAS_QUADS 0
inline constexpr int8_t kQuadFlip = 0;

}  // namespace skiff::cpu::SKIFF_ISA
