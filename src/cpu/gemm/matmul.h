// The operands of a MatMul, which attention reads in the same way.
#pragma once

#include "cpu/gemm/weights.h"

namespace skiff::cpu {

/// The folding of the left operand that goes with that of the result.
Folding left_folding(const Graph& graph, const Node& node, const Folding& result);

/// The right operand's own matrices, so that those which its batch only repeats are packed once.
WeightSource matmul_weights(Planner& planner, const Node& node);

}  // namespace skiff::cpu
