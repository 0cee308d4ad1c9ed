// LookupTable and QuantizedBinary nodes that all start from one tensor are one table, bit for bit.
// A file that rounds inside its activations spells swish as QuantizedBinary(x, LookupTable(x)).
#include "passes/passes.h"
#include "passes/quantization/quantized.h"
#include "reference/evaluate.h"

namespace skiff::passes {
namespace {

Tensor identity_table() {
  std::array<int8_t, op::LookupTable::kEntries> table{};
  for (size_t i = 0; i < table.size(); ++i) table[i] = static_cast<int8_t>(i - 128);
  return Tensor::copy_of({op::LookupTable::kEntries}, table);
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
    return {id, identity_table()};
  }
  return {node->inputs[0], graph.constant(node->inputs[1])};
}

/// Returns whether the node has become a LookupTable that does more than it did.
bool merge_into_table(Graph& graph, Uses& uses, Node& node) {
  const bool is_binary = node.is<op::QuantizedBinary>();
  if (!is_binary && !(node.is<op::LookupTable>() && graph.is_constant(node.inputs[1])))
    return false;
  const Tabulated a = tabulated(graph, uses, node.inputs[0]);
  const Tabulated b = is_binary ? tabulated(graph, uses, node.inputs[1])
                                : Tabulated{kNone, graph.constant(node.inputs[1])};
  const ValueId source = a.source != kNone ? a.source : b.source;
  if (source == kNone || (b.source != kNone && b.source != source) ||
      (!is_binary && source == node.inputs[0])) {
    return false;
  }
  if (a.source == b.source) --uses.count[source];
  const Tensor table = reference::evaluate(node.op, std::array{a.table, b.table})[0];
  node.op = op::LookupTable{};
  node.inputs = {source, graph.add_constant(table)};
  return true;
}

}  // namespace

void merge_lookup_tables(Graph& graph) {
  Uses uses(graph);
  for (Node& node : graph.nodes) {
    while (merge_into_table(graph, uses, node)) {
    }
  }
}

}  // namespace skiff::passes
