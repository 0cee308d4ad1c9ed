// A chain of Lookups and Combines that all start from one tensor is one table, with the same bits.
// A file that rounds inside its activations spells swish as QuantizedBinary(x, LookupTable(x)).
#include "passes/passes.h"
#include "passes/quantization/quantized.h"
#include "reference/evaluate.h"

namespace skiff::passes {
namespace {

Tensor all_levels() {
  std::array<int8_t, op::LookupTable::kEntries> levels{};
  for (size_t i = 0; i < levels.size(); ++i) levels[i] = static_cast<int8_t>(i - 128);
  return Tensor::copy_of({op::LookupTable::kEntries}, levels);
}

/// An operand as a table of another tensor. A constant has no source.
struct Tabulated {
  ValueId source = kNone;
  Tensor table;
};

/// Looks through a LookupTable that nothing else reads.
Tabulated tabulated(const Graph& graph, const Uses& uses, ValueId id) {
  if (graph.is_constant(id) && graph.shape(id).rank() == 0) return {kNone, graph.constant(id)};
  const Node* node = producer_of(graph, uses, id);
  if (node == nullptr || !node->is<op::LookupTable>() || uses.count[id] != 1 ||
      !graph.is_constant(node->inputs[1])) {
    return {id, all_levels()};
  }
  return {node->inputs[0], graph.constant(node->inputs[1])};
}

/// Returns whether the node has become a LookupTable that does more than it did.
bool join(Graph& graph, Uses& uses, Node& node) {
  const bool combines = node.is<op::QuantizedBinary>();
  if (!combines && !(node.is<op::LookupTable>() && graph.is_constant(node.inputs[1]))) return false;
  const Tabulated a = tabulated(graph, uses, node.inputs[0]);
  const Tabulated b = combines ? tabulated(graph, uses, node.inputs[1])
                               : Tabulated{kNone, graph.constant(node.inputs[1])};
  const ValueId source = a.source != kNone ? a.source : b.source;
  if (source == kNone || (b.source != kNone && b.source != source) ||
      (!combines && source == node.inputs[0])) {
    return false;
  }
  if (a.source == b.source) --uses.count[source];
  const Tensor table = reference::evaluate(node.op, std::array{a.table, b.table})[0];
  node.op = op::LookupTable{};
  node.inputs = {source, graph.add_constant(table)};
  return true;
}

}  // namespace

void join_lookups(Graph& graph) {
  Uses uses(graph);
  for (Node& node : graph.nodes) {
    while (join(graph, uses, node)) {
    }
  }
}

}  // namespace skiff::passes
