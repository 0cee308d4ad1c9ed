// The reference kernels: plain loops that define what each operator means.
//
// They fold constants, run what no back end takes, and are the oracle of the conformance suite.
// They serve every element type, and sum in double.
#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"

namespace skiff::reference {

/// Computes any operator but If, Loop and Custom, which belong to the runtime. `inputs` has an
/// entry for each slot, false where the operand is absent. The shape rule checks the operands
/// first. A result may share its elements with an input.
std::vector<Tensor> evaluate(const Op& op, std::span<const Tensor> inputs);

/// What that would give, by the shape rule alone.
std::vector<Type> result_types(const Op& op, std::span<const Tensor> inputs);

/// Computes a node, or the parts of a Composite. `values` has an entry for each of the graph's,
/// which may be false for a constant, and receives the results.
void evaluate(const Graph& graph, const Node& node, std::span<Tensor> values);

/// Computes a whole graph that has no If or Loop, node by node.
std::vector<Tensor> evaluate(const Graph& graph, std::span<const Tensor> inputs);

}  // namespace skiff::reference
