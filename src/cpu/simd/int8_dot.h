// How an integer GEMM tile multiplies a vector of k-groups by one k-group of a row. See
// kernels/int8/kernels.h. Each kind of k-group has:
//
//   kKGroups            how many k-groups of a row one step takes
//   right()           loads a vector of k-groups
//   add<i>(s, a, b)   s plus the dot products of k-group i of a with each k-group of b
//   kHasOwnStep       if it is there: add_step() makes a whole step, in place of those two
//   arrange()         if it is there: as Int8GemmKernels::arrange
//   InOrder           if it is there: the product for cores that run in order
//   kFastInnerProduct if it is there: see kernels/int8/fast_inner_product.h
#pragma once

#include "cpu/simd/int8.h"

namespace skiff::cpu::SKIFF_ISA {

#if defined(SKIFF_ISA_neon)

inline constexpr int kInt8TileRows[] = {8, 8};

// A product can take its factor from any lane. Loads of 64 bits issue beside arithmetic on the
// small in-order cores, and volatile assembly keeps each in the shadow of a product.
struct PairKGroups {
  static constexpr int kKGroups = 2;
  static constexpr int kInstructions = 2;
  static constexpr bool kHasOwnStep = true;

  /// The first words of a vector's columns, and then the second.
  static void arrange(int32_t* panel, int64_t k_groups, int64_t width) {
    for (int64_t i = 0; i < k_groups * width; i += kLanes) {
      const auto pairs = load_as<Words>(panel + i);
      store_as(panel + i, __builtin_shufflevector(pairs, pairs, 0, 2, 4, 6, 1, 3, 5, 7));
    }
  }

  /// Also moves `k` and `panel` on, behind its last products. meanwhile() has the cycles in which
  /// the first loads are under way.
  template <int kRows, int kVectors, class Meanwhile>
  SKIFF_INLINE static void add_step(Ints (&sums)[kRows * kVectors],
                                    const std::byte* const (&rows)[kRows], Index& k,
                                    const int32_t*& panel, Meanwhile meanwhile) {
    Words a[kRows];
    Words b[4][kVectors];  // for each word of a row
    const auto load_weights = [&](int word, int v) SKIFF_LAMBDA {
      load_in_order(b[word][v], panel, (word / 2 * kVectors + v) * kByteLanes + word % 2 * 8);
    };
    load_in_order(a[0], rows[0], k);
    SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) load_weights(0, v);
    if constexpr (kRows > 1) load_in_order(a[1], rows[1], k);
    meanwhile();
    const auto add_word = [&]<int kWord>() SKIFF_LAMBDA {
      SKIFF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
        const int r = i / kVectors;
        const int v = i % kVectors;
        asm volatile("smlal %0.4s, %1.4h, %2.h[%3]"
                     : "+w"(sums[i])
                     : "w"(b[kWord][v]), "x"(a[r]), "i"(kWord));
        if (kWord == 0 && v == 0 && r + 2 < kRows) load_in_order(a[r + 2], rows[r + 2], k);
        if (kWord < 3 && r == (kRows > 4 ? kRows - 4 : 0)) load_weights(kWord + 1, v);
        if (kWord == 3 && i == 0) advance_in_order<kKGroups * sizeof *panel>(k);
        if (kWord == 3 && i == (kRows > 1 ? 1 : 0)) {
          advance_in_order<kKGroups * kVectors * kByteLanes>(panel);
        }
      }
    };
    add_word.template operator()<0>();
    add_word.template operator()<1>();
    add_word.template operator()<2>();
    add_word.template operator()<3>();
  }
};

#if SKIFF_HAS_QUADS
struct QuadKGroups {
  static constexpr int kKGroups = 2;
  static constexpr int kInstructions = 1;
  SKIFF_INLINE static int8x8_t left(const void* from) { return load_as<int8x8_t>(from); }
  SKIFF_INLINE static int8x16_t right(const void* from) { return load_as<int8x16_t>(from); }
  template <int kKGroup>
  SKIFF_INLINE static Ints add(Ints sums, int8x8_t a, int8x16_t b) {
    return as<Ints>(vdotq_lane_s32(as<int32x4_t>(sums), b, a, kKGroup));
  }

  /// For simd/neon_in_order.h.
  struct InOrder {
    using Sums = Ints;
    static constexpr int kFactors = 2;
    template <int kFactor>
    SKIFF_INLINE static void add(Sums& sums, Vec weights, Vec factors) {
      asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]"
                   : "+w"(sums)
                   : "w"(weights), "w"(factors), "i"(kFactor));
    }
  };
};
#endif

#elif defined(SKIFF_ISA_neon_v7)

inline constexpr int kInt8TileRows[] = {4, 4};

// A product can take its factor from any lane.
struct PairKGroups {
  static constexpr int kKGroups = 2;
  static constexpr int kInstructions = 2;
  SKIFF_INLINE static int16x4_t left(const void* from) { return load_as<int16x4_t>(from); }
  SKIFF_INLINE static int16x4x2_t right(const void* from) {
    return vld2_s16(static_cast<const int16_t*>(from));
  }
  template <int kKGroup>
  SKIFF_INLINE static Ints add(Ints sums, int16x4_t a, int16x4x2_t b) {
    const int32x4_t first = vmlal_lane_s16(as<int32x4_t>(sums), b.val[0], a, 2 * kKGroup);
    return as<Ints>(vmlal_lane_s16(first, b.val[1], a, 2 * kKGroup + 1));
  }
};

#elif defined(SKIFF_ISA_rvv)

inline constexpr int kInt8TileRows[] = {8, 8};

// A product takes its factor from a scalar register. The loads name their type, because without its
// alignment a word would be read byte by byte.
struct PairKGroups {
  static constexpr int kKGroups = 1;
  static constexpr int kInstructions = 2;
  SKIFF_INLINE static const int16_t* left(const void* from) {
    return static_cast<const int16_t*>(from);
  }
  SKIFF_INLINE static Words right(const void* from) {
    return load_as<Words>(__builtin_assume_aligned(from, sizeof(int32_t)));
  }
  template <int kKGroup>
  SKIFF_INLINE static Ints add(Ints sums, const int16_t* a, Words b) {
    sums = add_products(sums, a[0] + HalfWords{}, word_of_pairs<0>(b));
    return add_products(sums, a[1] + HalfWords{}, word_of_pairs<1>(b));
  }
};

#else

#if defined(SKIFF_ISA_avx512)
inline constexpr int kInt8TileRows[] = {8, 8, 8, 6};
#elif defined(SKIFF_ISA_avx_vnni)
inline constexpr int kInt8TileRows[] = {8, 6};
#elif defined(SKIFF_ISA_avx2)
// Twelve sums, two broadcasts and two factors fill the registers.
inline constexpr int kInt8TileRows[] = {8, 6, 4, 3};
#else
inline constexpr int kInt8TileRows[] = {4, 4};
#endif

template <class Elements, Ints (*kDot)(Ints, Elements, Elements), int kDotInstructions>
struct BroadcastKGroups {
  static constexpr int kKGroups = 1;
  static constexpr int kInstructions = kDotInstructions;
  SKIFF_INLINE static Elements left(const void* from) {
    return as<Elements>(load_as<int32_t>(from) + Ints{});
  }
  SKIFF_INLINE static Elements right(const void* from) { return load_as<Elements>(from); }
  template <int kKGroup>
  SKIFF_INLINE static Ints add(Ints sums, Elements a, Elements b) {
    return kDot(sums, a, b);
  }
};

#if SKIFF_HAS_QUADS
using PairKGroups = BroadcastKGroups<Words, dot_pairs, 1>;
using QuadKGroups = BroadcastKGroups<Bytes, dot_quads, 1>;
#elif defined(SKIFF_ISA_avx2)
struct PairKGroups : BroadcastKGroups<Words, dot_pairs, 2> {
  static constexpr int kKGroups = 2;
  static constexpr bool kFastInnerProduct = true;
};
#else
using PairKGroups = BroadcastKGroups<Words, dot_pairs, 2>;
#endif

#endif

}  // namespace skiff::cpu::SKIFF_ISA
