// Integer vectors, and the rounding rule of ir/integers.h on them. As in simd.h, each set's own
// header gives what GCC's vector extensions cannot say.
#pragma once

#include "cpu/simd/simd.h"
#include "ir/integers.h"

namespace skiff::cpu::SKIFF_ISA {

using Bytes = int8_t __attribute__((vector_size(sizeof(Vec))));
using Words = int16_t __attribute__((vector_size(sizeof(Vec))));
inline constexpr int kByteLanes = 4 * kLanes;
inline constexpr int kWordLanes = 2 * kLanes;

/// The same bits as another type.
template <class To, class From>
SKIFF_INLINE To as(From x) {
  return __builtin_bit_cast(To, x);
}

/// Any type, from and to any address.
template <class T>
SKIFF_INLINE T load_as(const void* from) {
  T x;
  __builtin_memcpy(&x, from, sizeof x);
  return x;
}
template <class T>
SKIFF_INLINE void store_as(void* to, T x) {
  __builtin_memcpy(to, &x, sizeof x);
}

/// Copies less than a vector of bytes, for sets that have no masks.
SKIFF_INLINE void copy_part(int8_t* to, const int8_t* from, int count) {
  SKIFF_UNROLL for (int piece = kByteLanes / 2; piece > 0; piece /= 2) {
    if ((count & piece) == 0) continue;
    __builtin_memcpy(to, from, piece);
    to += piece;
    from += piece;
  }
}

/// Floats from 2^23 to 2^24 are whole numbers, so adding this rounds, with ties to even.
inline constexpr float kRounder = 0x1.8p23F;

}  // namespace skiff::cpu::SKIFF_ISA

#if defined(SKIFF_ISA_avx512)
#include "cpu/simd/avx512_int8.h"
#elif defined(SKIFF_ISA_avx2)
#include "cpu/simd/avx2_int8.h"
#elif defined(SKIFF_ISA_neon)
#include "cpu/simd/neon_int8.h"
#elif defined(SKIFF_ISA_neon_v7)
#include "cpu/simd/neon_v7_int8.h"
#elif defined(SKIFF_ISA_rvv)
#include "cpu/simd/rvv_int8.h"
#else
#include "cpu/simd/portable_int8.h"
#endif

namespace skiff::cpu::SKIFF_ISA {

#if !defined(SKIFF_ISA_avx512) && !defined(SKIFF_ISA_avx2) && !defined(SKIFF_ISA_rvv)
SKIFF_INLINE Bytes load_part(const int8_t* from, int count) {
  int8_t bytes[kByteLanes] = {};
  copy_part(bytes, from, count);
  return load_as<Bytes>(bytes);
}
#endif
#if !defined(SKIFF_ISA_avx512) && !defined(SKIFF_ISA_rvv)
SKIFF_INLINE void store_part(int8_t* to, Bytes x, int count) {
  int8_t bytes[kByteLanes];
  store_as(bytes, x);
  copy_part(to, bytes, count);
}
#endif

SKIFF_INLINE Bytes load(const int8_t* from) { return load_as<Bytes>(from); }
SKIFF_INLINE void store(int8_t* to, Bytes x) { store_as(to, x); }
/// These touch only the first `count` bytes, which may be more than a vector holds.
SKIFF_INLINE Bytes load(const int8_t* from, int64_t count) {
  return count >= kByteLanes ? load(from) : load_part(from, static_cast<int>(count));
}
SKIFF_INLINE void store(int8_t* to, Bytes x, int64_t count) {
  count >= kByteLanes ? store(to, x) : store_part(to, x, static_cast<int>(count));
}

SKIFF_INLINE Vec to_floats(Ints x) { return __builtin_convertvector(x, Vec); }
#if !defined(SKIFF_ISA_rvv)
/// Toward zero, for sizes below 2^24.
SKIFF_INLINE Ints to_ints(Vec x) { return __builtin_convertvector(x, Ints); }
#endif

/// The last part of the rule, for one result's QuantizedBounds. A scale is
/// FixedPointMultiplier::after_early_shift(), and the caller has already applied any early shift to
/// the sums.
class Requantizer {
 public:
  SKIFF_INLINE explicit Requantizer(const QuantizedBounds& bounds)
      : low_(splat(kRounder + static_cast<float>(bounds.min - bounds.zero))),
        offset_(as<int32_t>(kRounder) - bounds.zero + Ints{}),
        high_(bounds.max + Bytes{}) {}

  /// The result, but not yet bounded above. narrow() saturates, so that bound can wait for pack().
  SKIFF_INLINE Ints unbounded(Vec sums, Vec scales) const {
    return as<Ints>(max(round_product(sums, scales), low_)) - offset_;
  }
  SKIFF_INLINE Ints unbounded(Ints sums, Vec scales) const {
    return unbounded(to_floats(sums), scales);
  }
  /// Applies the upper bound to narrowed results.
  SKIFF_INLINE Bytes bound(Bytes x) const { return x < high_ ? x : high_; }
  SKIFF_INLINE Bytes pack(const Ints (&x)[4]) const {
    return bound(narrow(x[0], x[1], x[2], x[3]));
  }

 private:
  Vec low_;
  Ints offset_;
  Bytes high_;
};

}  // namespace skiff::cpu::SKIFF_ISA
