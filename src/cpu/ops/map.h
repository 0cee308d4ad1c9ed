// How an element-wise node is laid out. Its result takes the layout of its largest operand, and the
// axes are folded as far as all the operands allow. Equal layouts become one long row; a scale for
// each channel leaves rows of pixels.
#pragma once

#include "cpu/ops/tiling.h"
#include "cpu/planner.h"

namespace skiff::cpu {

struct Elementwise {
  /// Places the result, perhaps over an operand. With `dense`, its axes keep their own order.
  Elementwise(Planner& planner, ValueId result, std::span<const ValueId> inputs,
              bool dense = false);

  /// For work that takes one core about this many cycles in all.
  Tiling tiling(const Planner& planner, int64_t cycles) const {
    return Tiling{folding.batches(), {folding.rows()}, {folding.columns(), 4 * kMaxLanes}}.refine(
        planner.tasks_for(cycles));
  }

  Folding folding;
  Grid out;
  std::vector<Grid> operands;  ///< with column strides of 0 or 1
};

}  // namespace skiff::cpu
