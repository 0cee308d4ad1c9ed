// Walks over a graph together with the branches and bodies within it.
#pragma once

#include <initializer_list>

#include "ir/graph.h"

namespace skiff {

/// Calls `visit` on the graph and on all that are nested in it.
template <class Visitor>
void for_each_graph(const Graph& graph, const Visitor& visit) {
  visit(graph);
  for (const Node& node : graph.nodes) {
    if (const auto* branch = node.as<op::If>()) {
      for_each_graph(*branch->then_branch, visit);
      for_each_graph(*branch->else_branch, visit);
    } else if (const auto* loop = node.as<op::Loop>()) {
      for_each_graph(*loop->body, visit);
    }
  }
}

/// The size of all their constants. Those that share their elements count once.
int64_t constant_bytes(std::initializer_list<const Graph*> graphs);

}  // namespace skiff
