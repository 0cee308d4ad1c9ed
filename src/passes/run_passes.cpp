#include "passes/run_passes.h"

#include "base/error.h"
#include "ir/verify.h"

namespace skiff {

void run_passes(Graph& graph, std::initializer_list<GraphPass> passes,
                const PassObserver& observer) {
  for (const GraphPass& pass : passes) {
    pass.run(graph);
    remove_dead_code(graph);
    after_pass(pass.name, graph, observer);
  }
}

void after_pass(std::string_view pass, const Graph& graph, const PassObserver& observer) {
#ifndef NDEBUG
  try {
    verify(graph);
  } catch (const Error&) {
    rethrow_within(skiff::format("{} broke the graph", pass));
  }
#endif
  if (observer) observer(pass, graph);
}

}  // namespace skiff
