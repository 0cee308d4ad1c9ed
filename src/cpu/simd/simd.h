// The vector type of the instruction set that this translation unit is compiled for.
//
// Each file in kernels/ is compiled once for each set, with SKIFF_ISA naming its namespace. The
// set's own header gives what GCC's vector extensions cannot say; the rest is written here, once.
// Kernels must call no inline function from outside that namespace, the standard library's
// included: the linker keeps one copy of such a function, and it may be the AVX-512 one.
#pragma once

#include <cassert>
#include <cstdint>

#define SKIFF_INLINE [[gnu::always_inline]] inline
#define SKIFF_LAMBDA __attribute__((always_inline))
/// Tile loops must vanish, or their arrays of vectors stay in memory. Beside NEON the portable set
/// is only for testing, and had better be small. A sanitizer takes minutes over unrolled code.
#if !defined(NDEBUG) || (defined(__ARM_NEON) && defined(SKIFF_ISA_portable))
#define SKIFF_UNROLL
#else
#define SKIFF_UNROLL _Pragma("GCC unroll 32")
#endif

#if defined(SKIFF_ISA_avx512)
#include "cpu/simd/avx512.h"
#elif defined(SKIFF_ISA_avx2)
#include "cpu/simd/avx2.h"
#elif defined(SKIFF_ISA_neon)
#include "cpu/simd/neon.h"
#elif defined(SKIFF_ISA_neon_v7)
#include "cpu/simd/neon_v7.h"
#elif defined(SKIFF_ISA_rvv)
#include "cpu/simd/rvv.h"
#else
#include "cpu/simd/portable.h"
#endif

namespace skiff::cpu::SKIFF_ISA {

inline constexpr int kLanes = sizeof(Vec) / sizeof(float);
inline constexpr float kInfinity = __builtin_inff();
/// Few machines run the portable set, so it goes without the loops that only save a few percent.
#if defined(SKIFF_ISA_portable)
inline constexpr bool kIsFallbackSet = true;
#else
inline constexpr bool kIsFallbackSet = false;
#endif

/// The result of comparing two Vecs, and the type for work on their bits.
using Ints = int32_t __attribute__((vector_size(sizeof(Vec))));
using Bits = uint32_t __attribute__((vector_size(sizeof(Vec))));
/// Clang ignores an alignment that follows the type in an alias.
using UnalignedVec [[gnu::aligned(alignof(float))]] = Vec;

/// For the innermost loops, where a counter of 64 bits would cost a 32-bit core two registers.
using Index = intptr_t;

SKIFF_INLINE int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

/// Hides where a pointer or an offset came from. Otherwise GCC turns a pointer that steps through
/// an unrolled loop into an offset for each step, and spills them.
template <class T>
SKIFF_INLINE T opaque(T address) {
  asm("" : "+r"(address));
  return address;
}

SKIFF_INLINE Vec splat(float x) { return x - Vec{}; }
SKIFF_INLINE Vec load(const float* from) { return *reinterpret_cast<const UnalignedVec*>(from); }
SKIFF_INLINE void store(float* to, Vec x) { *reinterpret_cast<UnalignedVec*>(to) = x; }

#if !defined(SKIFF_ISA_neon_v7)
/// a / b to within a few last bits, for a `b` of 1 or more.
SKIFF_INLINE Vec quotient(Vec a, Vec b) { return a / b; }
#endif

#if !defined(SKIFF_ISA_avx512) && !defined(SKIFF_ISA_avx2) && !defined(SKIFF_ISA_rvv)
/// A set of more than four lanes has its own. `count` is at least 1 and less than a whole vector.
/// The other lanes load as zero.
SKIFF_INLINE Vec load_part(const float* from, int count) {
  return Vec{from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}
SKIFF_INLINE void store_part(float* to, Vec x, int count) {
  to[0] = x[0];
  if (count > 1) to[1] = x[1];
  if (count > 2) to[2] = x[2];
}
#endif

/// These touch only the first `count` floats, which may be more than a vector holds.
SKIFF_INLINE Vec load(const float* from, int64_t count) {
  return count >= kLanes ? load(from) : load_part(from, static_cast<int>(count));
}
SKIFF_INLINE void store(float* to, Vec x, int64_t count) {
  count >= kLanes ? store(to, x) : store_part(to, x, static_cast<int>(count));
}

/// x in the first `count` lanes, and `filler` in the rest.
SKIFF_INLINE Vec first_lanes(Vec x, int64_t count, float filler) {
  Ints lane{};
  SKIFF_UNROLL for (int i = 0; i < kLanes; ++i) lane[i] = i;
  return lane < static_cast<int32_t>(count) ? x : splat(filler);
}

SKIFF_INLINE Bits bits_of(Vec x) { return __builtin_bit_cast(Bits, x); }
SKIFF_INLINE Vec from_bits(Bits x) { return __builtin_bit_cast(Vec, x); }
SKIFF_INLINE Vec abs(Vec x) { return from_bits(bits_of(x) & 0x7fffffffU); }
SKIFF_INLINE Vec with_sign_of(Vec magnitude, Vec x) {
  return from_bits(bits_of(abs(magnitude)) | (bits_of(x) & 0x80000000U));
}
/// Like min and max, it keeps a NaN in x. One in a bound may be lost.
SKIFF_INLINE Vec clamp(Vec x, Vec low, Vec high) { return min(max(x, low), high); }
/// The same, but a NaN in x gives `low`.
SKIFF_INLINE Vec saturate(Vec x, Vec low, Vec high) { return min(x > low ? x : low, high); }

/// Lane i comes from b if i has the bit `kFromB`, else from a, and there from lane i ^ kSwap.
template <int kFromB, int kSwap, int... kLane>
SKIFF_INLINE Vec shuffle(Vec a, Vec b) {
  if constexpr (sizeof...(kLane) == kLanes) {
    return __builtin_shufflevector(a, b, ((kLane ^ kSwap) + (kLane & kFromB ? kLanes : 0))...);
  } else {
    return shuffle<kFromB, kSwap, kLane..., sizeof...(kLane)>(a, b);
  }
}

/// Lane i of the result combines all the lanes of x[i], for a power of two of vectors. Each round
/// combines lanes that are kStep apart, and so fits two vectors into one.
template <int kCount, int kStep = 1, class Reducer>
SKIFF_INLINE Vec fold_each(const Vec (&x)[kCount], Reducer combine) {
  if constexpr (kStep == kLanes) {
    return x[0];
  } else {
    constexpr int kPairs = (kCount + 1) / 2;
    Vec pairs[kPairs];
    SKIFF_UNROLL for (int i = 0; i < kPairs; ++i) {
      const Vec a = x[2 * i];
      const Vec b = x[(2 * i + 1) % kCount];
      const Vec others = shuffle<kStep, 0>(b, a);
      pairs[i] = combine(shuffle<kStep, 0>(a, b), shuffle<0, kStep>(others, others));
    }
    return fold_each<kPairs, 2 * kStep>(pairs, combine);
  }
}
template <int kCount>
SKIFF_INLINE Vec sum_each(const Vec (&x)[kCount]) {
  return fold_each(x, [](Vec a, Vec b) SKIFF_LAMBDA { return a + b; });
}

/// Calls body(start) for vectors that cover `count` floats, which is at least kLanes. The last
/// overlaps its neighbour and so needs no mask; the body must not read what it writes.
template <class Body>
SKIFF_INLINE void for_overlapping_vectors(int64_t count, Body body) {
  for (int64_t start = 0; start < count; start += kLanes) body(lesser(start, count - kLanes));
}

/// Calls body(start, length) for vectors that cover `count` floats. The body is compiled twice, so
/// that only the last vector pays for its mask.
template <class Body>
SKIFF_INLINE void for_vectors(int64_t count, Body body) {
  int64_t start = 0;
  for (; start + kLanes <= count; start += kLanes) body(start, int64_t{kLanes});
  if (start < count) body(start, (count - start) & (kLanes - 1));
}

}  // namespace skiff::cpu::SKIFF_ISA
