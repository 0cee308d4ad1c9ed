// The reference kernels: plain loops that define what each operator means.
//
// They fold constants, run what no back end takes, and are the oracle of the conformance suite.
// They serve every element type, and sum in double.
#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"

namespace skiff::reference {

/// Computes any operator but If and Loop, which belong to the runtime. `inputs` has an entry for
/// each slot, false where the operand is absent. The shape rule checks the operands first.
/// A result may share its elements with an input.
std::vector<Tensor> evaluate(const Op& op, std::span<const Tensor> inputs);

/// Computes a whole graph that has no If or Loop, node by node.
std::vector<Tensor> evaluate(const Graph& graph, std::span<const Tensor> inputs);

}  // namespace skiff::reference
