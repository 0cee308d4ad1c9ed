// The registry: which of the functions in operators.h plans which node.
#pragma once

#include <string>
#include <vector>

#include "cpu/planner.h"

namespace skiff::cpu {

/// Why no row of the table takes the node; empty if one does.
std::string find_refusal(const Graph& graph, const Node& node);

/// One for each node of the region.
std::vector<KernelChoice> choose_kernels(const Region& region);

}  // namespace skiff::cpu
