#include "ir/graph.h"

#include "base/math.h"
#include "ir/shape_rules.h"

namespace skiff {

int64_t Type::bytes() const {
  return checked_mul(shape.elements(), static_cast<int64_t>(size_of(dtype)));
}

std::string to_string(const Type& type) {
  return std::string(to_string(type.dtype)) + (type.ranked ? to_string(type.shape) : "[...]");
}

std::string describe(const Node& node) {
  const std::string_view op = info(node.op).name;
  return node.name.empty() ? std::string(op) : skiff::format("{} '{}'", op, node.name);
}

ValueId Graph::add_value(const Type& type) {
  values.push_back({type, {}});
  return static_cast<ValueId>(values.size() - 1);
}

ValueId Graph::add_input(const Type& type) {
  check_size(type);
  return inputs.emplace_back(add_value(type));
}

ValueId Graph::add_constant(Tensor tensor) {
  const ValueId id = add_value(Type::of(tensor));
  check_size(type(id));
  values[id].constant = std::move(tensor);
  return id;
}

ValueId Graph::add_node(Op op, std::vector<ValueId> operands, std::string name) {
  if (operands.size() < info(op).slots) operands.resize(info(op).slots, kNone);
  Node node{std::move(op), std::move(operands), {}, std::move(name)};
  for (const Type& type : infer_types(*this, node)) node.outputs.push_back(add_value(type));
  const ValueId first = node.outputs.empty() ? kNone : node.output();
  nodes.push_back(std::move(node));
  return first;
}

Uses::Uses(const Graph& graph)
    : producer(graph.values.size(), -1), count(graph.values.size()), last(graph.values.size(), -1) {
  const auto read = [&](const std::vector<ValueId>& ids, int reader) {
    for (const ValueId id : ids) {
      if (id == kNone) continue;
      ++count[id];
      last[id] = reader;
    }
  };
  int index = 0;
  for (const Node& node : graph.nodes) {
    read(node.inputs, index);
    for (const ValueId id : node.outputs) producer[id] = index;
    ++index;
  }
  read(graph.outputs, index);
}

void remove_dead_code(Graph& graph) {
  std::vector<bool> live(graph.values.size());
  for (const ValueId id : graph.outputs) live[id] = true;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::none_of(node->outputs.begin(), node->outputs.end(),
                     [&](ValueId id) { return live[id]; })) {
      node->outputs.clear();
      continue;
    }
    for (const ValueId id : node->inputs) {
      if (id != kNone) live[id] = true;
    }
  }
  std::erase_if(graph.nodes, [](const Node& node) { return node.outputs.empty(); });
  for (size_t id = 0; id < live.size(); ++id) {
    if (!live[id] && graph.values[id].constant) graph.values[id].constant = {};
  }
}

Subgraph extract(const Graph& parent, std::span<const int> nodes) {
  Subgraph part;
  part.graph.nodes.reserve(nodes.size());
  part.graph.values.reserve(std::min(parent.values.size(), 4 * nodes.size()));
  std::vector<ValueId> local(parent.values.size(), kNone);
  std::vector<int> outside_uses = Uses(parent).count;
  const auto copy_value = [&](ValueId id) {
    local[id] = static_cast<ValueId>(part.graph.values.size());
    part.graph.values.push_back(parent.values[id]);
    return local[id];
  };
  for (const int index : nodes) {
    Node& node = part.graph.nodes.emplace_back(parent.nodes[index]);
    for (ValueId& id : node.inputs) {
      if (id == kNone) continue;
      --outside_uses[id];
      if (local[id] == kNone) {
        copy_value(id);
        if (!parent.is_constant(id)) {
          part.inputs.push_back(id);
          part.graph.inputs.push_back(local[id]);
        }
      }
      id = local[id];
    }
    for (ValueId& id : node.outputs) id = copy_value(id);
  }
  for (const int index : nodes) {
    for (const ValueId id : parent.nodes[index].outputs) {
      if (outside_uses[id] == 0) continue;
      part.outputs.push_back(id);
      part.graph.outputs.push_back(local[id]);
    }
  }
  return part;
}

}  // namespace skiff
