#include "passes/weights/pack_line_filters.h"

#include "ir/packing.h"
#include "passes/weights/sources.h"
#include "reference/rearrange.h"

namespace skiff::passes {
namespace {

/// Below this in all, a plan's copy is small beside the process.
constexpr int64_t kManyFilterBytes = int64_t{16} << 20;
constexpr int64_t kLeastFilterBytes = int64_t{128} << 10;
/// Smaller filters of three taps or more stay in L2 once Winograd's transform has doubled them.
constexpr int64_t kLeastLongFilterBytes = int64_t{1} << 20;

bool is_always_a_product(const Graph& graph, const Uses& uses, const Node& node) {
  const auto* conv = node.as<op::Conv>();
  if (conv == nullptr || conv->window.rank() != 1 || conv->groups != 1 || !conv->epilogue.empty()) {
    return false;
  }
  const ValueId id = node.inputs[1];
  if (!graph.is_constant(id) || graph.dtype(id) != DType::kFloat32 || uses.count[id] != 1) {
    return false;
  }
  const Shape& shape = graph.shape(id);
  return std::min(shape[0], shape[1]) >= kPanelColumns &&
         graph.type(id).bytes() >= (shape[2] < 3 ? kLeastFilterBytes : kLeastLongFilterBytes);
}

}  // namespace

void pack_line_filters(Graph& graph) {
  const Uses uses(graph);
  std::vector<Node*> layers;
  int64_t bytes = 0;
  for (Node& node : graph.nodes) {
    if (!is_always_a_product(graph, uses, node)) continue;
    layers.push_back(&node);
    bytes += graph.type(node.inputs[1]).bytes();
  }
  if (bytes < kManyFilterBytes) return;
  Slabs slabs;
  for (Node* layer : layers) {
    ValueId& id = layer->inputs[1];
    const int64_t columns = graph.shape(id)[0];
    const Tensor rows = reference::swap_axes(graph.constant(id), 0, 2);
    graph.values[id].constant = {};
    const PackedWeights packed =
        pack_matrix(dense_matrix(rows.reshaped({rows.elements() / columns, columns})), slabs);
    layer->op = op::PackedMatMul{.matrix = packed.matrix, .window = layer->as<op::Conv>()->window};
    id = graph.add_constant(packed.bytes);
  }
}

}  // namespace skiff::passes
