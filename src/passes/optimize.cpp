#include "passes/optimize.h"

#include "base/components.h"
#include "ir/nested.h"
#include "passes/passes.h"
#include "passes/weights/pack_line_filters.h"
#include "passes/weights/weights.h"

namespace skiff {
namespace {

using passes::Keep;

constexpr GraphPass kSimplify{"simplify", passes::simplify};

template <Keep kKeep>
constexpr GraphPass kLowerQuantization{
    "lower_quantization", [](Graph& graph) { passes::lower_quantization(graph, kKeep); }};

/// Repeats a whole sequence of passes within each If and Loop.
void enter_subgraphs(Graph& graph, void (*sequence)(Graph&, const PassObserver&),
                     const PassObserver& observer) {
  for (Node& node : graph.nodes) {
    passes::change_subgraphs(node, [sequence](Graph& inner) { sequence(inner, {}); });
  }
  after_pass("the same passes in branches and loops", graph, observer);
}

void optimize_floats(Graph& graph, const PassObserver& observer) {
  run_passes(graph,
             {kSimplify,
              {"recognize_norms", passes::recognize_norms},
              {"fold_affine", passes::fold_affine},
              {"fuse_maps", passes::fuse_maps}},
             observer);
  if constexpr (kHasImporter) {
    run_passes(graph,
               {{"keep_own_sizes", passes::keep_own_sizes},
                {"share_shape_arithmetic", passes::share_shape_arithmetic}},
               observer);
  }
}

void optimize_float_graphs(Graph& graph, const PassObserver& observer) {
  optimize_floats(graph, observer);
  enter_subgraphs(graph, optimize_float_graphs, observer);
}

bool has_node(const Graph& whole, bool (*test)(const Node&)) {
  bool found = false;
  for_each_graph(whole, [&](const Graph& graph) {
    found = found || std::any_of(graph.nodes.begin(), graph.nodes.end(), test);
  });
  return found;
}

void sum_in_integers(Graph& graph, passes::GemmChoice choose, const PassObserver& observer) {
  run_passes(graph,
             {kSimplify, {"standardize_quantization", passes::standardize_quantization}, kSimplify},
             observer);
  passes::lower_gemms(graph, choose);
  after_pass("lower_gemms", graph, observer);
}

void round_in_integers(Graph& graph, const PassObserver& observer) {
  run_passes(graph, {kLowerQuantization<Keep::kOperands>}, observer);
  optimize_floats(graph, observer);
  run_passes(graph,
             {{"fuse_quantize", passes::fuse_quantize},
              {"merge_lookup_tables", passes::merge_lookup_tables},
              kLowerQuantization<Keep::kComputed>},
             observer);
  optimize_floats(graph, observer);
}

void round_in_floats(Graph& graph, const PassObserver& observer) {
  run_passes(graph, {kLowerQuantization<Keep::kNothing>}, observer);
  optimize_floats(graph, observer);
}

}  // namespace

void passes::change_subgraphs(Node& node, const std::function<void(Graph&)>& change) {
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

Graph optimize(Graph graph, const PassObserver& observer) {
  remove_dead_code(graph);
  if constexpr (kHasImporter) {
    passes::sink_into_branches(graph);
    passes::pack_weights(graph);
  }
  passes::widen_halves(graph);
  if constexpr (kHasImporter) passes::fold_unpacked_weights(graph);
  after_pass("widen_halves", graph, observer);
  const bool in_floats = !is_quantized(graph);
  if (in_floats) optimize_float_graphs(graph, observer);
  if constexpr (kHasImporter) {
    run_passes(graph, {{"pack_large_matrices", passes::pack_large_matrices}}, observer);
  }
  if constexpr (kHasImporter && has_operator("PackedMatMul")) {
    if (in_floats) run_passes(graph, {{"pack_line_filters", passes::pack_line_filters}}, observer);
  }
  return graph;
}

bool is_quantized(const Graph& graph) { return has_node(graph, passes::is_quantization); }

bool has_attention(const Graph& graph) {
  return has_node(graph, [](const Node& node) {
    return node.is<op::Attention>() || node.is<op::UpdateCache>();
  });
}

bool has_integers(const Graph& graph) { return has_node(graph, computes_in_integers); }

void lower_to_floats(Graph& graph, const PassObserver& observer) {
  round_in_floats(graph, observer);
  enter_subgraphs(graph, lower_to_floats, observer);
}

void lower_to_integers(Graph& graph, const PassObserver& observer) {
  sum_in_integers(
      graph, [](const Graph&, const Node&, bool) { return true; }, observer);
  round_in_integers(graph, observer);
  enter_subgraphs(graph, lower_to_integers, observer);
}

void lower_to_faster(Graph& graph, const PassObserver& observer) {
  Graph summed = graph;
  sum_in_integers(summed, passes::faster_in_integers, observer);
  const auto is_product = [](const Node& node) { return integers_of(node.op) != nullptr; };
  if (std::any_of(summed.nodes.begin(), summed.nodes.end(), is_product)) {
    graph = std::move(summed);
    round_in_integers(graph, observer);
  } else {
    round_in_floats(graph, observer);
  }
  enter_subgraphs(graph, lower_to_faster, observer);
}

bool computes_in_integers(const Node& node) {
  return integers_of(node.op) != nullptr || node.is<op::QuantizedBinary>() ||
         node.is<op::LookupTable>() || passes::is_quantization(node) || rounds_input(node.op);
}

}  // namespace skiff
