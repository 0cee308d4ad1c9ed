// What happens between passes: dead code goes, a debug build verifies the graph, and whoever asked
// to see it is shown it.
#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>

#include "ir/graph.h"

namespace skiff {

/// Gets the graph after each pass, as for `skiff inspect --ir`. It may be empty.
using PassObserver = std::function<void(std::string_view pass, const Graph& graph)>;

struct GraphPass {
  std::string_view name;
  void (*run)(Graph&);
};

void run_passes(Graph& graph, std::initializer_list<GraphPass> passes,
                const PassObserver& observer);

/// For a pass that was run some other way, and left no dead code.
void after_pass(std::string_view pass, const Graph& graph, const PassObserver& observer);

}  // namespace skiff
