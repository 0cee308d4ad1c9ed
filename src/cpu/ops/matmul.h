// How the operands of a MatMul are folded, in any precision.
#pragma once

#include "cpu/planner.h"

namespace skiff::cpu {

/// The folding of the result: matrices, or one tall one where all share their right operand and
/// that needs no copy.
Folding fold_matrices(Planner& planner, const Node& node);

/// The folding of the left operand that goes with that of the result.
Folding left_folding(const Graph& graph, const Node& node, const Folding& result);

/// The right operand's own matrices, so that those which its batch only repeats are packed once.
struct RightMatrices {
  RightMatrices(Planner& planner, const Node& node);

  int64_t depth;
  Grid grid;     ///< with no origin
  Grid numbers;  ///< its offset for a batch of the result is the number of the matrix
};

}  // namespace skiff::cpu
