// Choices among a CPU's kernels that depend on the whole model, or on a predictor's options.
#include <set>

#include "ir/nested.h"
#include "passes/passes.h"
#include "passes/weights/weights.h"

namespace skiff::passes {
namespace {

/// Below this, a second copy is small beside the process, and the packed one is a little faster.
constexpr int64_t kLargeMatrixBytes = int64_t{16} << 20;

/// A thin matrix wastes most of the tiles that read it in place, and has kernels of its own.
bool suits_reading_in_place(const Graph& graph, const Node& node) {
  constexpr int64_t kLeastInPlaceSide = 128;
  if (!node.is<op::MatMul>() || !graph.is_constant(node.inputs[1])) return false;
  const Type& weights = graph.type(node.inputs[1]);
  return weights.dtype == DType::kFloat32 && weights.shape.rank() == 2 &&
         std::min(weights.shape[0], weights.shape[1]) >= kLeastInPlaceSide;
}

void hint_in_place(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (suits_reading_in_place(graph, node)) std::get<op::MatMul>(node.op).reads_in_place = true;
    change_subgraphs(node, hint_in_place);
  }
}

}  // namespace

void keep_inputs_exact(Graph& graph) {
  using Rounding = op::PackedMatMul::Rounding;
  for (Node& node : graph.nodes) {
    auto* product = std::get_if<op::PackedMatMul>(&node.op);
    if (product != nullptr && product->rounding == Rounding::kBlocks)
      product->rounding = Rounding::kNone;
    change_subgraphs(node, keep_inputs_exact);
  }
}

bool has_large_matrices(const Graph& graph) {
  std::set<const void*> seen;
  int64_t bytes = 0;
  for_each_graph(graph, [&](const Graph& inner) {
    for (const Node& node : inner.nodes) {
      if (!suits_reading_in_place(inner, node)) continue;
      const Value& weights = inner.value(node.inputs[1]);
      if (seen.insert(weights.constant.data()).second) bytes += weights.type.bytes();
    }
  });
  return bytes >= kLargeMatrixBytes;
}

void read_matrices_in_place(Graph& graph) {
  if (has_large_matrices(graph)) hint_in_place(graph);
}

}  // namespace skiff::passes
