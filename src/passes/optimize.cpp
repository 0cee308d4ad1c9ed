#include "passes/optimize.h"

#include "ir/nested.h"
#include "passes/passes.h"

namespace skiff {
namespace {

void run_passes(Graph& graph, std::initializer_list<void (*)(Graph&)> list) {
  for (const auto pass : list) {
    pass(graph);
    remove_dead_code(graph);
  }
}

void optimize_floats(Graph& graph) {
  run_passes(graph,
             {passes::simplify, passes::recognize_norms, passes::fold_affine, passes::fuse_maps});
}

void optimize_float_graphs(Graph& graph) {
  optimize_floats(graph);
  for (Node& node : graph.nodes) passes::change_subgraphs(node, optimize_float_graphs);
}

bool has_node(const Graph& whole, bool (*test)(const Node&)) {
  bool found = false;
  for_each_graph(whole, [&](const Graph& graph) {
    found = found || std::any_of(graph.nodes.begin(), graph.nodes.end(), test);
  });
  return found;
}

void sum_in_integers(Graph& graph, passes::GemmChoice choose) {
  run_passes(graph, {passes::simplify, passes::standardize_quantization, passes::simplify});
  passes::lower_gemms(graph, choose);
}

void round_in_integers(Graph& graph) {
  passes::lower_quantization(graph, passes::Keep::kOperands);
  optimize_floats(graph);
  run_passes(graph, {passes::fuse_quantize, passes::merge_lookup_tables});
  passes::lower_quantization(graph, passes::Keep::kComputed);
  optimize_floats(graph);
}

void round_in_floats(Graph& graph) {
  passes::lower_quantization(graph, passes::Keep::kNothing);
  optimize_floats(graph);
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
  if (!is_quantized(graph)) optimize_float_graphs(graph);
  return graph;
}

bool is_quantized(const Graph& graph) { return has_node(graph, passes::is_quantization); }

bool has_integers(const Graph& graph) { return has_node(graph, computes_in_integers); }

void lower_to_floats(Graph& graph) {
  round_in_floats(graph);
  for (Node& node : graph.nodes) passes::change_subgraphs(node, lower_to_floats);
}

void lower_to_integers(Graph& graph) {
  sum_in_integers(graph, [](const Graph&, const Node&, bool) { return true; });
  round_in_integers(graph);
  for (Node& node : graph.nodes) passes::change_subgraphs(node, lower_to_integers);
}

void lower_to_faster(Graph& graph) {
  Graph summed = graph;
  sum_in_integers(summed, passes::faster_in_integers);
  const auto is_product = [](const Node& node) { return integers_of(node.op) != nullptr; };
  if (std::any_of(summed.nodes.begin(), summed.nodes.end(), is_product)) {
    graph = std::move(summed);
    round_in_integers(graph);
  } else {
    round_in_floats(graph);
  }
  for (Node& node : graph.nodes) passes::change_subgraphs(node, lower_to_faster);
}

bool computes_in_integers(const Node& node) {
  return integers_of(node.op) != nullptr || node.is<op::QuantizedBinary>() ||
         node.is<op::LookupTable>() || passes::is_quantization(node);
}

}  // namespace skiff
