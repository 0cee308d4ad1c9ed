#include "gpu/rewrite/node_kinds.h"

#include <algorithm>
#include <cmath>

namespace skiff::gpu {

bool has_constant_weights(const Graph& graph, const Node& node) {
  return graph.is_constant(node.inputs[1]) &&
         (!node.has(op::kBiasSlot) || graph.is_constant(node.inputs[op::kBiasSlot]));
}

bool is_dense_layer(const Graph& graph, const Node& node) {
  if (!node.is<op::MatMul>() || integers_of(node.op) != nullptr ||
      !has_constant_weights(graph, node))
    return false;
  const Shape& weights = graph.shape(node.inputs[1]);
  return weights.slice(0, weights.rank() - 2).elements() == 1;
}

bool normalizes_rows(const Graph& graph, const Node& node) {
  const auto* norm = node.as<op::Norm>();
  const auto is_a_row = [&](ValueId id) {
    return id == kNone || (graph.is_constant(id) && graph.shape(id).rank() <= 1);
  };
  return norm != nullptr && norm->axis == graph.shape(node.output()).rank() - 1 &&
         std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_a_row);
}

bool gathers_rows(const Graph& graph, const Node& node) {
  const auto* gather = node.as<op::Gather>();
  if (gather == nullptr || gather->indexing != op::Indexing::kSlices || gather->axis != 0 ||
      graph.shape(node.inputs[0]).rank() != 2 || !graph.is_constant(node.inputs[1]) ||
      graph.dtype(node.inputs[1]) != DType::kInt32) {
    return false;
  }
  const int64_t rows = graph.shape(node.inputs[0])[0];
  const std::span numbers = graph.constant(node.inputs[1]).values<int32_t>();
  return std::all_of(numbers.begin(), numbers.end(),
                     [&](int32_t number) { return number >= 0 && number < rows; });
}

std::optional<double> factor_of(const Node& map) {
  const std::vector<Term>& terms = map.as<op::Map>()->expr.terms;
  if (map.inputs.size() != 1 || terms.size() != 3 || terms[2].dtype != DType::kFloat32) return {};
  const Term& a = terms[terms[2].args[0]];
  const Term& b = terms[terms[2].args[1]];
  const Term& number = a.fn == Fn::kConstant ? a : b;
  const bool divides = terms[2].fn == Fn::kDiv && a.fn == Fn::kInput;
  if ((terms[2].fn != Fn::kMul && !divides) || number.fn != Fn::kConstant ||
      (a.fn != Fn::kInput && b.fn != Fn::kInput)) {
    return {};
  }
  return divides ? 1 / number.value : number.value;
}

bool scales_attention(const Node& map, const Node* reader) {
  const auto* composite = reader != nullptr ? reader->as<op::Composite>() : nullptr;
  if (composite == nullptr ||
      (composite->name != "Attention" && composite->name != "MaskedAttention")) {
    return false;
  }
  // A factor far from 1 may be all that keeps the products in float's range.
  const double factor = std::fabs(factor_of(map).value_or(0));
  const std::vector<ValueId>& operands = composite->parts->front().inputs;
  return factor > 0x1p-16 && factor < 0x1p16 &&
         (operands[0] == map.output() || operands[1] == map.output());
}

}  // namespace skiff::gpu
