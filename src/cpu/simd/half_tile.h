// What a tile of the 16-bit GEMM is given, on every set.
#pragma once

#include "cpu/simd/simd.h"

namespace skiff::cpu::SKIFF_ISA {

template <class Half>
struct HalfOperandsOf {
  const Half* a;
  const Half* b;      ///< a panel, stored [depth / kLaneDepth][column][kLaneDepth]
  int64_t depth;      ///< both have zeros from there to a whole step
  const char* ahead;  ///< what to prefetch meanwhile
  int64_t pace;       ///< bytes of that for each step
  bool in_order;      ///< see in_order.h

  /// Moves on by so many steps, in a panel that is kWidth wide.
  template <int kStepDepth, int kWidth>
  SKIFF_INLINE void skip(int64_t steps) {
    a += steps * kStepDepth;
    b += steps * kStepDepth * kWidth;
    depth -= steps * kStepDepth;
    ahead += steps * pace;
  }

  /// Calls add(a, b) at each step, and moves on, for up to `most_depth`.
  template <int kStepDepth, int kWidth, class Add>
  SKIFF_INLINE void take_steps(int64_t most_depth, Add add) {
    const Half* end = a + lesser(depth, most_depth);
    do {
      __builtin_prefetch(ahead, 0, 2);
      add(a, b);
      skip<kStepDepth, kWidth>(1);
    } while (a < end);
  }
};

}  // namespace skiff::cpu::SKIFF_ISA
