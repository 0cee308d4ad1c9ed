#include "ir/shape_rules.h"

#include "ir/rules/rules.h"

namespace skiff {

std::vector<Type> infer_types(const Graph& graph, const Node& node) {
  const OpInfo& row = info(node.op);
  require(node.inputs.size() >= row.slots, "expected {} operands, found {}", int{row.slots},
          node.inputs.size());
  for (size_t slot = 0; slot < row.required; ++slot) {
    require(node.has(slot), "operand {} is missing", slot + 1);
  }
  const rules::Operands in{graph, node};
  std::vector<Type> types;
  std::visit([&](const auto& op) { types = rules::infer(op, in); }, node.op);
  for (const Type& type : types) check_size(type);
  return types;
}

ValueId add_node(Graph& graph, Op op, std::vector<ValueId> operands, std::string name) {
  if (operands.size() < info(op).slots) operands.resize(info(op).slots, kNone);
  Node node{std::move(op), std::move(operands), {}, std::move(name)};
  for (const Type& type : infer_types(graph, node)) node.outputs.push_back(graph.add_value(type));
  const ValueId first = node.outputs.empty() ? kNone : node.output();
  graph.nodes.push_back(std::move(node));
  return first;
}

}  // namespace skiff
