// What the int8 kernels outside the GEMM do with vectors of bytes: interleave them, cut them into
// quarters, and look them up in a table.
#pragma once

#include "cpu/kernels/int8/kernels.h"
#include "cpu/simd/int8.h"

namespace skiff::cpu::SKIFF_ISA {

template <class Vector>
SKIFF_INLINE Vector repeat(auto x) {
  return x + Vector{};
}

/// Interleaves the low or the high halves of a and b. Like the instruction, it treats each 16
/// bytes apart.
template <bool kHigh, class Vector, int... kLane>
SKIFF_INLINE Vector zip(Vector a, Vector b) {
  constexpr int kCount = sizeof a / sizeof a[0];
  constexpr int kRun = 16 / sizeof a[0];
  if constexpr (sizeof...(kLane) == kCount) {
    return __builtin_shufflevector(
        a, b,
        (kLane / kRun * kRun + kLane % kRun / 2 + (kHigh ? kRun / 2 : 0) + kLane % 2 * kCount)...);
  } else {
    return zip<kHigh, Vector, kLane..., sizeof...(kLane)>(a, b);
  }
}

/// Moves the bytes so that two rounds of zip(), which make four vectors, leave them in order.
template <int... kLane>
SKIFF_INLINE Bytes deal(Bytes x) {
  if constexpr (sizeof...(kLane) == kLanes) {
    const auto quads = as<Ints>(x);
    return as<Bytes>(
        __builtin_shufflevector(quads, quads, (kLane % 4 * kLanes / 4 + kLane / 4)...));
  } else {
    return deal<kLane..., sizeof...(kLane)>(x);
  }
}

/// Stores the kLanes bytes that narrow() made of its argument number kIndex.
template <int kIndex>
SKIFF_INLINE void store_quarter(int8_t* to, Bytes x) {
#if defined(SKIFF_ISA_avx512)
  store_as(to, _mm512_maskz_extracti32x4_epi32(0xff, as<__m512i>(x), kIndex));
#elif defined(SKIFF_ISA_avx2)
  using Longs = int64_t __attribute__((vector_size(16)));
  store_as(to, as<Longs>(_mm256_extracti128_si256(as<__m256i>(x), kIndex / 2))[kIndex % 2]);
#elif defined(SKIFF_ISA_rvv)
  store_as(to, lanes_of<QuarterBytes, kIndex * kLanes>(x));
#else
  store_as(to, as<Ints>(x)[kIndex]);
#endif
}

/// Stores the first `count` bytes of a half or a quarter of x.
template <int kIndex, int kPieces>
SKIFF_INLINE void store_piece(int8_t* to, Bytes x, int64_t count) {
#if defined(SKIFF_ISA_avx512)
  const auto mask = static_cast<uint32_t>((uint64_t{1} << count) - 1);
  if constexpr (kPieces == 2) {
    _mm256_mask_storeu_epi8(to, mask,
                            _mm512_maskz_extracti64x4_epi64(0xff, as<__m512i>(x), kIndex));
  } else {
    _mm_mask_storeu_epi8(to, static_cast<__mmask16>(mask),
                         _mm512_maskz_extracti32x4_epi32(0xff, as<__m512i>(x), kIndex));
  }
#else
  __builtin_memcpy(to, reinterpret_cast<const int8_t*>(&x) + kIndex * kByteLanes / kPieces,
                   static_cast<size_t>(count));
#endif
}

/// widen() that touches only the first `count` bytes, which may be more than it takes.
SKIFF_INLINE Ints widen(const int8_t* from, int64_t count) {
  if (count >= kLanes) return widen(from);
  const Bytes part = load_part(from, static_cast<int>(count) & (kLanes - 1));
  return widen(reinterpret_cast<const int8_t*>(&part));
}

/// As for_vectors(), for vectors of bytes.
template <class Body>
SKIFF_INLINE void for_byte_vectors(int64_t count, Body body) {
  int64_t start = 0;
  for (; start + kByteLanes <= count; start += kByteLanes) body(start, int64_t{kByteLanes});
  if (start < count) body(start, (count - start) & (kByteLanes - 1));
}

/// Writes `count` bytes: finish() of the narrowed make(start, length), which gives kLanes of them.
template <class Make, class Finish>
SKIFF_INLINE void store_narrowed(int8_t* out, int64_t count, Make make, Finish finish) {
  for_byte_vectors(count, [&](int64_t start, int64_t length) SKIFF_LAMBDA {
    Ints x[4] = {};
    if (length == kByteLanes) {
      SKIFF_UNROLL for (int v = 0; v < 4; ++v) x[v] = make(start + v * kLanes, int64_t{kLanes});
    } else {
      for (int64_t i = 0; i < length; i += kLanes) x[i / kLanes] = make(start + i, length - i);
    }
    store(out + start, finish(narrow(x[0], x[1], x[2], x[3])), length);
  });
}

/// The whole rule of ir/integers.h, for sums that share one scale.
class UniformRequantizer {
 public:
  SKIFF_INLINE UniformRequantizer(const RequantScale& scale, const QuantizedBounds& bounds)
      : requantizer_(bounds), scale_(splat(scale.value)), shift_(scale.early_shift) {}

  /// make(start, length) gives kLanes sums, as Ints or as floats that are whole numbers.
  template <class Make>
  SKIFF_INLINE void store(int8_t* out, int64_t count, Make make) const {
    store_narrowed(
        out, count,
        [&](int64_t start, int64_t length)
            SKIFF_LAMBDA { return requantizer_.unbounded(shifted(make(start, length)), scale_); },
        [&](Bytes x) SKIFF_LAMBDA { return requantizer_.bound(x); });
  }

 private:
  SKIFF_INLINE Vec shifted(Ints sums) const { return to_floats(sums >> shift_); }
  SKIFF_INLINE Vec shifted(Vec sums) const {
    return __builtin_expect(shift_ == 0, 1) ? sums : shifted(to_ints(sums));
  }

  Requantizer requantizer_;
  Vec scale_;
  int32_t shift_;
};

/// 256 bytes, by an index from -128 to 127.
class Int8Lut {
 public:
#if defined(SKIFF_ISA_avx512)
  SKIFF_INLINE explicit Int8Lut(const int8_t* table) {
    SKIFF_UNROLL for (int i = 0; i < 4; ++i) parts_[i] = load_as<__m512i>(table + 64 * i);
  }

#if defined(SKIFF_ISA_amx_int8)
  SKIFF_INLINE Bytes operator[](Bytes x) const {
    const __m512i low = _mm512_permutex2var_epi8(parts_[0], as<__m512i>(x), parts_[1]);
    const __m512i high = _mm512_permutex2var_epi8(parts_[2], as<__m512i>(x), parts_[3]);
    return x < 0 ? as<Bytes>(low) : as<Bytes>(high);
  }
#else
  /// Not every CPU with VNNI can permute bytes, so this picks words, and then one of their halves.
  SKIFF_INLINE Bytes operator[](Bytes x) const {
    using Unsigned = uint16_t __attribute__((vector_size(64)));
    const auto words = [&](Unsigned index, Unsigned sign) SKIFF_LAMBDA {
      const __m512i low = _mm512_permutex2var_epi16(parts_[0], as<__m512i>(index), parts_[1]);
      const __m512i high = _mm512_permutex2var_epi16(parts_[2], as<__m512i>(index), parts_[3]);
      return as<Words>(sign) < 0 ? as<Unsigned>(low) : as<Unsigned>(high);
    };
    const auto pairs = as<Unsigned>(x);
    const Unsigned even = words(pairs >> 1, pairs << 8);
    const Unsigned odd = words(pairs >> 9, pairs);
    const auto merge = [](Unsigned first, Unsigned second)
                           SKIFF_LAMBDA { return as<Bytes>((first & 0xff) | (second & 0xff00)); };
    return (x & 1) == 0 ? merge(even, odd << 8) : merge(even >> 8, odd);
  }
#endif

 private:
  __m512i parts_[4];
#elif defined(SKIFF_ISA_avx2)
  /// A shuffle looks in 16 bytes, and gives 0 for a negative index. So an index that falls by 16
  /// each time meets all the rows up to its own, and each row is kept as its change from the last.
  SKIFF_INLINE explicit Int8Lut(const int8_t* table) {
    Bytes last{};
    SKIFF_UNROLL for (int i = 0; i < 16; ++i) {
      const auto row = as<Bytes>(_mm256_broadcastsi128_si256(load_as<__m128i>(table + 16 * i)));
      changes_[i] = i % 8 == 0 ? row : row ^ last;
      last = row;
    }
  }

  SKIFF_INLINE Bytes operator[](Bytes x) const {
    Bytes index = x & 127;
    Vec halves[2] = {};
    SKIFF_UNROLL for (int i = 0; i < 8; ++i, index -= 16) {
      index = as<Bytes>(in_register(as<Vec>(index)));
      SKIFF_UNROLL for (int half = 0; half < 2; ++half) {
        const __m256i row = as<__m256i>(changes_[8 * half + i]);
        const __m256i change = _mm256_shuffle_epi8(row, as<__m256i>(index));
        halves[half] = in_register(as<Vec>(as<__m256i>(halves[half]) ^ change));
      }
    }
    return x < 0 ? as<Bytes>(halves[0]) : as<Bytes>(halves[1]);
  }

 private:
  Bytes changes_[16];
#elif defined(SKIFF_ISA_neon)
  SKIFF_INLINE explicit Int8Lut(const int8_t* table)
      : a_(vld1q_s8_x4(table + 128)),
        b_(vld1q_s8_x4(table + 192)),
        c_(vld1q_s8_x4(table)),
        d_(vld1q_s8_x4(table + 64)) {}

  SKIFF_INLINE Bytes operator[](Bytes x) const {
    const auto index = as<uint8x16_t>(x);
    // An index past a quarter gives 0. That lets two chains run side by side.
    const int8x16_t first = vqtbx4q_s8(vqtbl4q_s8(a_, index), b_, index ^ 64);
    const int8x16_t second = vqtbx4q_s8(vqtbl4q_s8(c_, index ^ 128), d_, index ^ 192);
    return as<Bytes>(first | second);
  }

 private:
  int8x16x4_t a_, b_, c_, d_;
#elif defined(SKIFF_ISA_rvv)
  SKIFF_INLINE explicit Int8Lut(const int8_t* table) : table_(table) {}

  SKIFF_INLINE Bytes operator[](Bytes x) const {
    x ^= int8_t{-128};
    const vuint8m1_t index = __riscv_vle8_v_u8m1(reinterpret_cast<uint8_t*>(&x), kByteLanes);
    __riscv_vse8(reinterpret_cast<int8_t*>(&x), __riscv_vluxei8(table_, index, kByteLanes),
                 kByteLanes);
    return x;
  }

 private:
  const int8_t* table_;
#else
  SKIFF_INLINE explicit Int8Lut(const int8_t* table) : middle_(table + 128) {}

  SKIFF_INLINE Bytes operator[](Bytes x) const {
    SKIFF_UNROLL for (int i = 0; i < kByteLanes; ++i) x[i] = middle_[x[i]];
    return x;
  }

 private:
  const int8_t* middle_;
#endif
};

}  // namespace skiff::cpu::SKIFF_ISA
