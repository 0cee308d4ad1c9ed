// The registry: which of the functions in operators.h plans which node.
#pragma once

#include <string>
#include <vector>

#include "cpu/plan_functions.h"
#include "cpu/schedule/branches.h"

namespace skiff::cpu {

/// Why no row of the table takes the node; empty if one does.
std::string find_refusal(const Graph& graph, const Node& node);

/// What plans the whole of an op::Composite; null if the CPU wants its parts.
PlansNode* find_composite_kernel(const Graph& graph, const Node& node);

/// One for each node of the region.
std::vector<KernelChoice> choose_kernels(const Planner& planner);

/// A build that is trimmed to models without a Concat looks for no branches.
FindsBranches find_branches_if_built;

/// As Backend::attend.
bool attend_if_built(Resources& resources, const op::Attention& attention,
                     std::span<const Tensor> operands, Tensor& result);

}  // namespace skiff::cpu
