// Integer vectors in plain C++. This file says what each name must mean.
#pragma once

namespace skiff::cpu::portable {

/// kLanes bytes, and kWordLanes bytes, with their signs.
SKIFF_INLINE Ints widen(const int8_t* from) { return Ints{from[0], from[1], from[2], from[3]}; }
SKIFF_INLINE Words widen_words(const int8_t* from) {
  using Half = int8_t __attribute__((vector_size(8)));
  return __builtin_convertvector(load_as<Half>(from), Words);
}

/// The lanes of all four in order, each saturated.
SKIFF_INLINE Bytes narrow(Ints a, Ints b, Ints c, Ints d) {
  int32_t wide[kByteLanes];
  store_as(wide, a);
  store_as(wide + 4, b);
  store_as(wide + 8, c);
  store_as(wide + 12, d);
  int8_t bytes[kByteLanes];
  for (int i = 0; i < kByteLanes; ++i) {
    bytes[i] = static_cast<int8_t>(wide[i] < -128 ? -128 : wide[i] > 127 ? 127 : wide[i]);
  }
  return load_as<Bytes>(bytes);
}

/// kRounder plus the exact product, rounded once. `a` is a whole number, and `b` is a multiple of
/// 2^-32. A product past 2^16, which lands on the clamp, need only be near.
SKIFF_INLINE Vec round_product(Vec a, Vec b) {
  using Doubles = double __attribute__((vector_size(32)));
  const Doubles product = __builtin_convertvector(a, Doubles) * __builtin_convertvector(b, Doubles);
  return __builtin_convertvector((product + 0x1.8p52) - (0x1.8p52 - kRounder), Vec);
}

/// Adds the products of words 2i and 2i + 1 to lane i. Sums wrap around.
SKIFF_INLINE Ints dot_pairs(Ints sums, Words a, Words b) {
#if defined(__SSE2__)
  return as<Ints>(as<Bits>(sums) + as<Bits>(__builtin_ia32_pmaddwd128(a, b)));
#else
  const auto even = [](Words x) SKIFF_LAMBDA { return as<Ints>(as<Bits>(x) << 16) >> 16; };
  const auto odd = [](Words x) SKIFF_LAMBDA { return as<Ints>(x) >> 16; };
  return as<Ints>(as<Bits>(sums) + as<Bits>(even(a) * even(b)) + as<Bits>(odd(a) * odd(b)));
#endif
}

// A set that defines SKIFF_HAS_WIDENING has dot_widening(sums, a, b), which does the same for words
// i and kLanes + i.

/// Whether the set has dot_quads(sums, a, b), which does the same for bytes 4i to 4i + 3. There
/// `b` is signed, and `a` holds x ^ kQuadFlip: 0 where it is signed too, and -128 where it is not,
/// which makes the products those of x + 128.
#define SKIFF_HAS_QUADS 0
inline constexpr int8_t kQuadFlip = 0;

}  // namespace skiff::cpu::portable
