// Winograd's inner product, which trades half the multiplications for additions:
//
//   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
//
// The last two terms belong to a row and to a column, so each is found once for many products. The
// number of instructions stays the same, but without VNNI more of a core's pipes can add than
// multiply: a Zen 1, which has three and one, is a third faster. Here a0 and a1 are neighbouring
// k-groups of words, and no sum of two words may overflow.
#pragma once

#include "cpu/kernels/int8/common.h"

namespace skiff::cpu::SKIFF_ISA {

template <class KGroups>
concept UsesFastInnerProduct = KGroups::kFastInnerProduct;

template <class KGroups, int kRows, int kVectors>
SKIFF_INLINE void add_fast_inner_product(Ints (&sums)[kRows * kVectors],
                                         const std::byte* const (&rows)[kRows], int64_t k,
                                         const int32_t* panel) {
  SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
    const Words a0 = KGroups::left(rows[r] + k);
    const Words a1 = KGroups::left(rows[r] + k + kKGroupBytes);
    panel = opaque(panel);  // no register is left for it, so each row loads it again
    SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
      Ints& sum = sums[r * kVectors + v];
      sum = dot_pairs(sum, a0 + KGroups::right(panel + (kVectors + v) * kLanes),
                      a1 + KGroups::right(panel + v * kLanes));
    }
  }
}

/// Takes the sum of b0 b1 from each column of a panel that is `width` wide, in whole vectors.
[[gnu::noinline]] inline void subtract_fip_column_terms(const int32_t* panel, int64_t k_groups,
                                                        int64_t width, int32_t* starts) {
  for (int64_t column = 0; column < width; column += kLanes) {
    Ints terms{};
    const int32_t* at = panel + column;
    for (int64_t left = k_groups; left > 0; left -= 2, at += 2 * width) {
      terms = dot_pairs(terms, load_as<Words>(at), load_as<Words>(at + width));
    }
    store_as(starts + column, load_as<Bits>(starts + column) - as<Bits>(terms));
  }
}

/// The sum of a0 a1 for each row. Writes whole vectors, and reads whole vectors of each run.
[[gnu::noinline]] inline void find_fip_row_terms(const Int8GemmLhs& a, int64_t rows,
                                                 int32_t* terms) {
  using Steps = uint64_t __attribute__((vector_size(sizeof(Vec))));
  const int64_t last = (a.run_bytes - 1) / kByteLanes * kByteLanes;
  const auto inside =
      as<Words>(first_lanes(from_bits(~Bits{}), (a.run_bytes - last) / kKGroupBytes, 0));
  for (int64_t first = 0; first < rows; first += kLanes) {
    Vec sums[kLanes];
    SKIFF_UNROLL for (int r = 0; r < kLanes; ++r) sums[r] = Vec{};
    const std::byte* starts[kLanes];
    SKIFF_UNROLL for (int r = 0; r < kLanes; ++r) {
      starts[r] = a.data + a.rows[lesser(first + r, rows - 1)];
    }
    const auto add = [&](int64_t k, auto keep) SKIFF_LAMBDA {
      SKIFF_UNROLL for (int r = 0; r < kLanes; ++r) {
        const Words x = keep(load_as<Words>(starts[r] + k));
        sums[r] = as<Vec>(dot_pairs(as<Ints>(sums[r]), x, as<Words>(as<Steps>(x) >> 32)));
      }
    };
    for (int64_t run = 0; run < a.run_count; ++run) {
      const int64_t end = a.runs[run] + last;
      for (int64_t k = a.runs[run]; k < end; k += kByteLanes) {
        add(k, [](Words x) SKIFF_LAMBDA { return x; });
      }
      add(end, [&](Words x) SKIFF_LAMBDA { return x & inside; });
    }
    store_as(terms + first, fold_each(sums, [](Vec x, Vec y) SKIFF_LAMBDA {
               return from_bits(bits_of(x) + bits_of(y));
             }));
  }
}

}  // namespace skiff::cpu::SKIFF_ISA
