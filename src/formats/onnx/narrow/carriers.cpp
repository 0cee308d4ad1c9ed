#include "formats/onnx/narrow/carriers.h"

#include <numeric>

#include "base/narrow_types.h"
#include "ir/nested.h"
#include "ir/shape_rules.h"

namespace skiff::onnx {
namespace {

void use_carriers(Graph& graph);

void use_carriers(std::shared_ptr<const Graph>& inner) {
  auto copy = std::make_shared<Graph>(*inner);
  use_carriers(*copy);
  inner = std::move(copy);
}

void use_carriers(Graph& graph) {
  for (auto& [type, constant] : graph.values) {
    type.dtype = carrier_of(type.dtype);
    if (constant)
      constant = Tensor::view(type.dtype, type.shape, constant.data(), constant.owner());
  }
  std::vector<ValueId> alias(graph.values.size());
  std::iota(alias.begin(), alias.end(), 0);
  for (Node& node : graph.nodes) {
    for (ValueId& id : node.inputs) {
      if (id != kNone) id = alias[id];
    }
    if (auto* cast = std::get_if<op::BitCast>(&node.op)) {
      cast->dtype = carrier_of(cast->dtype);
      if (cast->dtype == graph.dtype(node.inputs[0])) alias[node.output()] = node.inputs[0];
    } else if (auto* branch = std::get_if<op::If>(&node.op)) {
      use_carriers(branch->then_branch);
      use_carriers(branch->else_branch);
    } else if (auto* loop = std::get_if<op::Loop>(&node.op)) {
      use_carriers(loop->body);
    }
  }
  for (ValueId& id : graph.outputs) id = alias[id];
  remove_dead_code(graph);
}

bool has_narrow_values(const Graph& whole) {
  bool found = false;
  for_each_graph(whole, [&](const Graph& graph) {
    for (const Value& value : graph.values) found = found || is_narrow(value.type.dtype);
  });
  return found;
}

std::vector<Type> types_of(const Graph& graph, const std::vector<ValueId>& ids) {
  std::vector<Type> types;
  types.reserve(ids.size());
  for (const ValueId id : ids) types.push_back(graph.type(id));
  return types;
}

}  // namespace

void carry_narrow_types(Graph& graph) {
  if (!has_narrow_values(graph)) return;
  const std::vector<Type> inputs = types_of(graph, graph.inputs);
  const std::vector<Type> outputs = types_of(graph, graph.outputs);
  use_carriers(graph);
  std::vector<Node> casts;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!is_narrow(inputs[i].dtype)) continue;
    const ValueId bytes = graph.inputs[i];
    graph.inputs[i] = graph.add_value(inputs[i]);
    casts.push_back({op::BitCast{graph.dtype(bytes)}, {graph.inputs[i]}, {bytes}, "input"});
  }
  graph.nodes.insert(graph.nodes.begin(), casts.begin(), casts.end());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!is_narrow(outputs[i].dtype)) continue;
    graph.outputs[i] = add_node(graph, op::BitCast{outputs[i].dtype}, {graph.outputs[i]}, "output");
  }
}

}  // namespace skiff::onnx
