#include "ir/graph.h"

#include "base/builtins.h"
#include "base/error.h"
#include "ir/custom.h"

namespace skiff {
namespace {

/// For a walk at `index` that moves by `step`. Nodes lie too far apart for the hardware to prefetch
/// them, and a graph that has left the cache would take three times as long for each. GCC drops a
/// call that only prefetches, unless it is inlined.
[[gnu::always_inline]] inline void prefetch_edges(const std::vector<Node>& nodes, int64_t index,
                                                  int64_t step) {
  const int64_t far = index + 16 * step;
  if (far < 0 || far >= std::ssize(nodes)) return;
  prefetch(&nodes[far].inputs);
  prefetch(&nodes[far].outputs);
  prefetch(nodes[index + 8 * step].inputs.data());
  prefetch(nodes[index + 8 * step].outputs.data());
}

}  // namespace

std::string describe(const Node& node) {
  std::string_view op = info(node.op).name;
  if (const auto* composite = node.as<op::Composite>()) op = composite->name;
  if (const auto* custom = node.as<op::Custom>()) op = custom->node->definition->name;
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
  Value& added = values.emplace_back();
  added.type.dtype = tensor.dtype();
  added.type.shape = tensor.shape();
  check_size(added.type);
  added.constant = std::move(tensor);
  return static_cast<ValueId>(values.size() - 1);
}

std::vector<const Node*> all_parts(const Graph& graph) {
  std::vector<const Node*> parts;
  parts.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    for (const Node& part : parts_of(node)) parts.push_back(&part);
  }
  return parts;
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
    prefetch_edges(graph.nodes, index, 1);
    read(node.inputs, index);
    for (const ValueId id : node.outputs) producer[id] = index;
    ++index;
  }
  read(graph.outputs, index);
}

void remove_dead_code(Graph& graph) {
  std::vector<uint8_t> live(graph.values.size());
  for (const ValueId id : graph.outputs) live[id] = 1;
  auto first_dead = graph.nodes.end();
  for (int64_t index = std::ssize(graph.nodes) - 1; index >= 0; --index) {
    prefetch_edges(graph.nodes, index, -1);
    Node& node = graph.nodes[index];
    if (std::none_of(node.outputs.begin(), node.outputs.end(),
                     [&](ValueId id) { return live[id] != 0; })) {
      node.outputs.clear();
      first_dead = graph.nodes.begin() + index;
      continue;
    }
    for (const ValueId id : node.inputs) {
      if (id != kNone) live[id] = 1;
    }
  }
  const auto is_dead = [](const Node& node) { return node.outputs.empty(); };
  graph.nodes.erase(std::remove_if(first_dead, graph.nodes.end(), is_dead), graph.nodes.end());
  for (size_t id = 0; id < live.size(); ++id) {
    if (live[id] == 0 && graph.values[id].constant) graph.values[id].constant = {};
  }
}

}  // namespace skiff
