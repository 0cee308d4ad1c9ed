#include "tools/quantize/compared_values.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "tools/quantize/layer.h"

namespace skiff::tools::quantizer {
namespace {

/// Whether a small change in its floats may change the result altogether.
bool makes_a_choice(const Node& node) {
  if (const auto* branch = node.as<op::If>()) {
    return std::ranges::any_of(branch->then_branch->nodes, makes_a_choice) ||
           std::ranges::any_of(branch->else_branch->nodes, makes_a_choice);
  }
  const auto* reduce = node.as<op::Reduce>();
  return node.is<op::Nms>() || node.is<op::NonZero>() || node.is<op::TopK>() ||
         node.is<op::Loop>() || (reduce != nullptr && reduce->kind >= op::Reduce::Kind::kArgMax);
}

enum Provenance : uint8_t { kUntouched, kAfterLayer, kAfterChoice };

std::vector<Provenance> provenances_of(const Graph& graph) {
  std::vector<Provenance> origins(graph.values.size());
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (node.is<op::ShapeOf>()) continue;
    Provenance origin = WeightedLayer::of(graph, index) ? kAfterLayer : kUntouched;
    for (const ValueId id : node.inputs) {
      if (id != kNone) origin = std::max(origin, origins[id]);
    }
    if (origin == kAfterLayer && makes_a_choice(node)) origin = kAfterChoice;
    for (const ValueId id : node.outputs) origins[id] = origin;
  }
  return origins;
}

bool squashes(const Node& node) {
  if (const auto* softmax = node.as<op::Softmax>()) return !softmax->log;
  const auto* map = node.as<op::Map>();
  return map != nullptr && std::ranges::count(map->expr.terms, Fn::kSigmoid, &Term::fn) > 0;
}

/// Goes back from `open` through the nodes that `passes` accepts, and gives where it stops.
template <class Test>
std::vector<ValueId> trace_back(const Graph& graph, std::vector<ValueId> open, const Test& passes) {
  const std::vector<Provenance> origins = provenances_of(graph);
  const Uses uses(graph);
  std::vector<ValueId> stops;
  std::set<ValueId> seen;
  while (!open.empty()) {
    const ValueId id = open.back();
    open.pop_back();
    if (id == kNone || origins[id] == kUntouched || !seen.insert(id).second) continue;
    const auto producer = static_cast<size_t>(uses.producer[id]);
    if (origins[id] == kAfterChoice || !is_float(graph.dtype(id)) || passes(producer)) {
      open.insert(open.end(), graph.nodes[producer].inputs.begin(),
                  graph.nodes[producer].inputs.end());
    } else {
      stops.push_back(id);
    }
  }
  return stops;
}

}  // namespace

std::vector<ValueId> deciding_values(const Graph& graph) {
  std::vector<ValueId> values = trace_back(graph, graph.outputs, [](size_t) { return false; });
  require(!values.empty(), "no output depends on the values of a layer");
  return values;
}

std::vector<ComparedValue> compared_values(const Graph& graph, std::span<const ValueId> deciding) {
  const Uses uses(graph);
  const auto producer_of = [&](ValueId id) -> const Node& {
    return graph.nodes[uses.producer[id]];
  };
  const auto joins = [&](size_t index) {
    const Node& node = graph.nodes[index];
    return node.is<op::Concat>() || node.is<op::Reshape>() || node.is<op::Transpose>();
  };
  const auto decodes = [&](size_t index) {
    return !WeightedLayer::of(graph, index) && !squashes(graph.nodes[index]);
  };
  std::vector<ComparedValue> all_compared;
  const auto add = [&](const ComparedValue& compared) {
    if (std::ranges::count(all_compared, compared.value, &ComparedValue::value) == 0)
      all_compared.push_back(compared);
  };
  for (const ValueId part : trace_back(graph, {deciding.begin(), deciding.end()}, joins)) {
    ComparedValue compared{part};
    for (const ValueId source : trace_back(graph, {part}, decodes)) {
      if (squashes(producer_of(source))) {
        compared.is_squashed = true;
      } else {
        add({source});
      }
    }
    const auto* softmax = producer_of(part).as<op::Softmax>();
    if (softmax != nullptr && !softmax->log) compared.softmax_axis = softmax->axis;
    add(compared);
  }
  return all_compared;
}

}  // namespace skiff::tools::quantizer
