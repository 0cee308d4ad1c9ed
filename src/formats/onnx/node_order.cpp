#include "formats/onnx/node_order.h"

#include <algorithm>
#include <optional>

#include "formats/onnx/name_table.h"

namespace skiff::onnx {
namespace {

/// For each name that a graph defines, the first node that writes it; nothing for a given value.
using Writers = NameTable<std::string_view, std::optional<size_t>>;

Writers find_writers(const GraphProto& graph) {
  Writers writers;
  writers.add("", {});
  for (const ValueInfoProto& input : graph.inputs) writers.add(input.name, {});
  for (const TensorProto& weight : graph.initializers) writers.add(weight.name, {});
  for (const SparseTensorProto& weight : graph.sparse_initializers) {
    writers.add(weight.values.name, {});
  }
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const std::string_view output : graph.nodes[node].outputs) writers.add(output, node);
  }
  return writers;
}

/// Its inputs, and what its graphs take from around them.
std::vector<std::string_view> names_read_by(const NodeProto& node) {
  std::vector<std::string_view> names = node.inputs;
  for (const AttributeProto& attribute : node.attributes) {
    if (!attribute.graph) continue;
    const Writers own = find_writers(*attribute.graph);
    const auto capture = [&](std::string_view name) {
      if (own.find(name) == nullptr) names.push_back(name);
    };
    for (const NodeProto& inner : attribute.graph->nodes) {
      for (const std::string_view name : names_read_by(inner)) capture(name);
    }
    for (const ValueInfoProto& output : attribute.graph->outputs) capture(output.name);
  }
  return names;
}

/// Depth first, without recursion, as a chain may be as long as the graph.
std::vector<size_t> order_of_nodes(const GraphProto& graph) {
  struct Visit {
    size_t node;
    std::vector<std::string_view> unchecked;
  };
  const Writers writers = find_writers(graph);
  std::vector<bool> seen(graph.nodes.size());
  std::vector<Visit> path;
  const auto enter = [&](size_t node) {
    if (!seen[node]) path.push_back({node, names_read_by(graph.nodes[node])});
    seen[node] = true;
  };
  std::vector<size_t> order;
  for (size_t first = 0; first < graph.nodes.size(); ++first) {
    for (enter(first); !path.empty();) {
      Visit& visit = path.back();
      if (visit.unchecked.empty()) {
        order.push_back(visit.node);
        path.pop_back();
        continue;
      }
      const std::optional<size_t>* writer = writers.find(visit.unchecked.back());
      visit.unchecked.pop_back();
      if (writer != nullptr && writer->has_value()) enter(**writer);
    }
  }
  return order;
}

}  // namespace

void sort_nodes(GraphProto& graph) {
  const std::vector<size_t> order = order_of_nodes(graph);
  if (std::is_sorted(order.begin(), order.end())) return;
  std::vector<NodeProto> sorted;
  sorted.reserve(order.size());
  for (const size_t node : order) sorted.push_back(std::move(graph.nodes[node]));
  graph.nodes = std::move(sorted);
}

}  // namespace skiff::onnx
