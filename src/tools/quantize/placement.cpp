#include "tools/quantize/placement.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/convert.h"

namespace skiff::tools::quantizer {
namespace {

/// Whether the result lies within the range of the operands, and may share their scale.
bool keeps_range(const Graph& graph, const Node& node) {
  if (const auto* pool = node.as<op::Pool>()) {
    return pool->kind == op::Pool::Kind::kMax && !pool->indices;
  }
  if (const auto* resize = node.as<op::Resize>()) {
    return resize->mode != op::Resize::Mode::kCubic && resize->extrapolation == 0;
  }
  if (node.is<op::Pad>()) {
    return !node.has(2) || (graph.is_constant(node.inputs[2]) &&
                            to_doubles(graph.constant(node.inputs[2]))[0] == 0);
  }
  return node.is<op::Reshape>() || node.is<op::Transpose>() || node.is<op::Slice>() ||
         node.is<op::Concat>();
}

bool is_add_or_mul(const Expr& expr) {
  return expr.terms.size() == 3 && (expr.terms[2].fn == Fn::kAdd || expr.terms[2].fn == Fn::kMul);
}

/// The operands that would be int8. None if engines do not run the node in int8.
std::vector<ValueId> int8_operands(const Graph& graph, const Node& node) {
  std::vector<ValueId> operands;
  const auto* pool = node.as<op::Pool>();
  const auto* reduce = node.as<op::Reduce>();
  if (const auto* map = node.as<op::Map>()) {
    operands = node.inputs;
    std::erase_if(operands, [&](ValueId id) { return graph.is_constant(id); });
    if (operands.size() > 1 && !is_add_or_mul(map->expr)) return {};
  } else if (node.is<op::Concat>()) {
    operands = node.inputs;
  } else if (keeps_range(graph, node) || (pool != nullptr && !pool->indices) ||
             (reduce != nullptr && reduce->kind == op::Reduce::Kind::kMean)) {
    operands = {node.inputs[0]};
  }
  const auto is_activation = [&](ValueId id) {
    return graph.dtype(id) == DType::kFloat32 && !graph.is_constant(id);
  };
  const bool runs_in_int8 =
      std::ranges::all_of(operands, is_activation) && is_activation(node.output());
  return runs_in_int8 ? operands : std::vector<ValueId>();
}

bool is_clamp(const Expr& expr) {
  return std::ranges::all_of(expr.terms, [](const Term& term) {
    return term.fn <= Fn::kConstant || term.fn == Fn::kMin || term.fn == Fn::kMax;
  });
}

}  // namespace

const Node* only_function_of(const Graph& graph, const Uses& uses, ValueId value) {
  if (uses.count[value] != 1 || uses.last[value] == std::ssize(graph.nodes)) return nullptr;
  const Node& reader = graph.nodes[uses.last[value]];
  return reader.is<op::Map>() && reader.inputs.size() == 1 ? &reader : nullptr;
}

ValueId end_of(const Graph& graph, const Uses& uses, ValueId value) {
  const Node* reader = only_function_of(graph, uses, value);
  const bool joins = reader != nullptr && is_clamp(reader->as<op::Map>()->expr) &&
                     !keeps_range(graph, graph.nodes[uses.producer[value]]);
  return joins ? reader->output() : value;
}

Int8Placement::Int8Placement(const Graph& graph, std::span<const WeightedLayer> int8_layers)
    : integer_nodes(graph.nodes.size()),
      quantized(graph.values.size()),
      made_in_integers(graph.values.size()) {
  std::vector<bool>& fed = made_in_integers;
  for (const WeightedLayer& layer : int8_layers) {
    integer_nodes[layer.node] = true;
    quantized[graph.nodes[layer.node].inputs[0]] = true;
    fed[graph.nodes[layer.node].output()] = true;
  }
  for (const Node& node : graph.nodes) {
    for (const ValueId id : int8_operands(graph, node))
      fed[node.output()] = fed[node.output()] || fed[id];
  }
  spread_backwards(graph);
}

Int8Placement::Int8Placement(const Graph& graph, const WeightedLayer& layer,
                             const Int8Placement& whole)
    : integer_nodes(graph.nodes.size()),
      quantized(graph.values.size()),
      made_in_integers(whole.made_in_integers) {
  integer_nodes[layer.node] = true;
  quantized[graph.nodes[layer.node].inputs[0]] = true;
  spread_backwards(graph);
}

void Int8Placement::spread_backwards(const Graph& graph) {
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    if (!made_in_integers[node.output()] || !quantized[node.output()]) continue;
    for (const ValueId id : int8_operands(graph, node)) integer_nodes[index] = quantized[id] = true;
  }
  const Uses uses(graph);
  for (const Node& node : graph.nodes) {
    if (end_of(graph, uses, node.output()) != node.output()) quantized[node.output()] = false;
  }
}

std::vector<std::vector<ValueId>> sharing_sets(const Graph& graph, const Int8Placement& placement) {
  std::vector<ValueId> parent(graph.values.size());
  std::iota(parent.begin(), parent.end(), 0);
  const auto leader = [&](ValueId id) {
    while (parent[id] != id) id = parent[id] = parent[parent[id]];
    return id;
  };
  const Uses uses(graph);
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (!placement.integer_nodes[index] || !keeps_range(graph, node)) continue;
    for (const ValueId id : int8_operands(graph, node)) {
      // A part that others read too keeps its own, finer scale.
      if (!node.is<op::Concat>() || uses.count[id] == 1) parent[leader(id)] = leader(node.output());
    }
  }
  std::map<ValueId, std::vector<ValueId>> sets;
  for (ValueId id = 0; id < std::ssize(parent); ++id) {
    if (placement.quantized[id]) sets[leader(id)].push_back(id);
  }
  std::vector<std::vector<ValueId>> result;
  for (auto& [unused, members] : sets) result.push_back(std::move(members));
  return result;
}

}  // namespace skiff::tools::quantizer
