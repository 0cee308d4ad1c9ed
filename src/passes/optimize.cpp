#include "passes/optimize.h"

#include "passes/passes.h"

namespace skiff {
namespace {

void optimize_widened(Graph& graph) {
  for (const auto pass : {passes::lower_quantization, passes::simplify, passes::recognize_norms,
                          passes::fold_affine, passes::fuse_maps}) {
    pass(graph);
    remove_dead_code(graph);
  }
  for (Node& node : graph.nodes) passes::change_subgraphs(node, optimize_widened);
}

}  // namespace

void passes::change_subgraphs(Node& node, void (*change)(Graph&)) {
  const auto replace = [&](std::shared_ptr<const Graph>& graph) {
    auto copy = std::make_shared<Graph>(*graph);
    change(*copy);
    graph = std::move(copy);
  };
  if (auto* branch = std::get_if<op::If>(&node.op)) {
    replace(branch->then_branch);
    replace(branch->else_branch);
  } else if (auto* loop = std::get_if<op::Loop>(&node.op)) {
    replace(loop->body);
  }
}

Graph optimize(Graph graph) {
  remove_dead_code(graph);
  passes::widen_halves(graph);
  optimize_widened(graph);
  return graph;
}

}  // namespace skiff
