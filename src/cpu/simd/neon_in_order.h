// The loop of a GEMM tile for Arm's in-order cores, such as the Cortex-A55.
//
// Those issue one other instruction beside each multiply, but stop for two cycles at a load of 128
// bits. So a vector of weights comes in three parts: half by a load, half through an integer
// register, and an insert. Volatile assembly keeps each instruction in its place, and leaves the
// registers to the compiler. Sums grow in the same order as in any other loop, to the same bits.
#pragma once

#include "cpu/core_kind.h"
#include "cpu/simd/simd.h"

namespace skiff::cpu::SKIFF_ISA {

SKIFF_INLINE bool wants_in_order_loops() { return is_on_in_order_core(); }

/// A lower tile has too few multiplies to hide the parts behind.
template <int kRows, int kVectors>
inline constexpr bool kHasInOrderLoop = kRows >= 4 && kVectors == 2;

/// A Product has the type of its Sums, the number of kFactors in 64 bits of a row, and
/// add<i>(sums, weights, factors), which takes factor i.
struct FloatProduct {
  using Sums = Vec;
  static constexpr int kFactors = 2;
  template <int kFactor>
  SKIFF_INLINE static void add(Sums& sums, Vec weights, Vec factors) {
    asm volatile("fmla %0.4s, %1.4s, %2.s[%3]"
                 : "+w"(sums)
                 : "w"(weights), "w"(factors), "i"(kFactor));
  }
};

/// Memory to bring into L2 meanwhile.
struct Prefetch {
  const void* next;
  Index bytes_each_turn;
};

/// A tile that is two vectors wide. Each turn takes 64 bits of every row, and loads the next
/// turn's first operands. The last loads its own again, and so reads nothing past the end.
template <class Product, int kRows, class Element>
class InOrderTile {
 public:
  using Sums = typename Product::Sums[2 * kRows];
  using Rows = const Element* const[kRows];

  /// Starts `offset` bytes into each row. There must be at least one turn.
  SKIFF_INLINE static void add(Sums& sums, Rows& rows, Index offset, const void* panel, Index turns,
                               Prefetch prefetch) {
    InOrderTile tile;
    tile.offset_ = offset;
    tile.panel_ = panel;
    tile.turn_ = -turns;
    tile.prefetch_ = prefetch;
    asm volatile("" ::: "memory");  // the loads below do not say what they read
    SKIFF_UNROLL for (int r = 0; r + 1 < kRows; ++r) tile.load_factors(rows, r);
    tile.load_weights<0, 0, kLoadParts>();
    do {
      tile.multiply_from<0, 0>(sums, rows);
    } while (tile.turn_ != 0);
    asm volatile("" ::: "memory");
  }

 private:
  static constexpr int kSteps = Product::kFactors;
  static constexpr int kLoadParts = 6;
  static constexpr int kAdvanceParts = 6;

  SKIFF_INLINE void load_factors(Rows& rows, int r) {
    asm volatile("ldr %d0, [%1, %2]" : "=w"(factors_[r]) : "r"(rows[r]), "r"(offset_));
  }

  /// Parts kPart to kEnd of loading a step's weights.
  template <int kStep, int kPart, int kEnd>
  SKIFF_INLINE void load_weights() {
    if constexpr (kPart < kEnd && kPart < kLoadParts) {
      constexpr int kAt = (2 * kStep + kPart % 2) * int{sizeof(Vec)};
      Vec& weights = weights_[kStep % 2][kPart % 2];
      uint64_t& upper = uppers_[kPart % 2];
      if constexpr (kPart < 2) {
        asm volatile("ldr %0, [%1, %2]" : "=r"(upper) : "r"(panel_), "i"(kAt + 8));
      } else if constexpr (kPart < 4) {
        asm volatile("ldr %d0, [%1, %2]" : "=w"(weights) : "r"(panel_), "i"(kAt));
      } else {
        asm volatile("fmov %0.d[1], %1" : "+w"(weights) : "r"(upper));
      }
      load_weights<kStep, kPart + 1, kEnd>();
    }
  }

  /// Parts kPart to kEnd of moving on by a turn, or by nothing after the last.
  template <int kPart, int kEnd>
  SKIFF_INLINE void advance() {
    if constexpr (kPart < kEnd && kPart < kAdvanceParts) {
      if constexpr (kPart == 0) {
        asm volatile("add %0, %0, 1" : "+r"(turn_));
      } else if constexpr (kPart == 1) {
        asm volatile("prfm pldl2keep, [%0]" : : "r"(prefetch_.next));
      } else if constexpr (kPart == 2) {
        asm volatile("lsr %0, %1, 63" : "=r"(moves_) : "r"(turn_));
      } else if constexpr (kPart == 3) {
        asm volatile("add %0, %0, %1" : "+r"(prefetch_.next) : "r"(prefetch_.bytes_each_turn));
      } else if constexpr (kPart == 4) {
        constexpr int kShift = __builtin_ctz(2 * kSteps * sizeof(Vec));
        asm volatile("add %0, %0, %1, lsl %2" : "+r"(panel_) : "r"(moves_), "i"(kShift));
      } else {
        asm volatile("add %0, %0, %1, lsl 3" : "+r"(offset_) : "r"(moves_));
      }
      advance<kPart + 1, kEnd>();
    }
  }

  /// Each row's first multiply hides a part of the next step's weights. Its second hides the row's
  /// next factors in the last step, and the advance in the step before that. The last row's factors
  /// wait for the start of their turn, and so leave a place for the branch.
  template <int kStep, int kRow>
  SKIFF_INLINE void multiply_from(Sums& sums, Rows& rows) {
    constexpr bool kIsLastRow = kRow + 1 == kRows;
    constexpr int kPart = kStep == 0 ? kRow - 1 : kRow;
    Product::template add<kStep>(sums[2 * kRow], weights_[kStep % 2][0], factors_[kRow]);
    if constexpr (kPart < 0) {
      load_factors(rows, kRows - 1);
    } else {
      load_weights<(kStep + 1) % kSteps, kPart, kIsLastRow ? kLoadParts : kPart + 1>();
    }
    Product::template add<kStep>(sums[2 * kRow + 1], weights_[kStep % 2][1], factors_[kRow]);
    if constexpr (kStep + 2 == kSteps) advance<kRow, kIsLastRow ? kAdvanceParts : kRow + 1>();
    if constexpr (kStep + 1 == kSteps && !kIsLastRow) load_factors(rows, kRow);

    if constexpr (!kIsLastRow) {
      multiply_from<kStep, kRow + 1>(sums, rows);
    } else if constexpr (kStep + 1 < kSteps) {
      multiply_from<kStep + 1, 0>(sums, rows);
    }
  }

  Vec factors_[kRows];
  Vec weights_[2][2];  // of even and of odd steps
  uint64_t uppers_[2];
  const void* panel_;
  Index offset_;
  Index turn_;   // counts up to 0
  Index moves_;  // its sign bit
  Prefetch prefetch_;
};

}  // namespace skiff::cpu::SKIFF_ISA
