// The registry: which of the functions in ops/ plans which node.
#pragma once

#include <string>
#include <vector>

#include "cpu/planner.h"

namespace skiff::cpu {

/// Why no row of the table takes the node; empty if one does.
std::string find_refusal(const Graph& graph, const Node& node);

struct Choice {
  /// Null for a node that a later one has absorbed.
  void (*make)(Planner& planner, const Node& node) = nullptr;
  std::vector<const Node*> absorbed;
};

/// One for each node of the region.
std::vector<Choice> choose_kernels(const Region& region);

}  // namespace skiff::cpu
