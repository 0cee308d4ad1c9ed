#include "tools/quantize/answers.h"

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

enum Stand : uint8_t { kUntouched, kAfterLayer, kAfterChoice };

std::vector<Stand> stands_of(const Graph& graph) {
  std::vector<Stand> stands(graph.values.size());
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (node.is<op::ShapeOf>()) continue;
    Stand stand = Layer::of(graph, index) ? kAfterLayer : kUntouched;
    for (const ValueId id : node.inputs) {
      if (id != kNone) stand = std::max(stand, stands[id]);
    }
    if (stand == kAfterLayer && makes_a_choice(node)) stand = kAfterChoice;
    for (const ValueId id : node.outputs) stands[id] = stand;
  }
  return stands;
}

bool squashes(const Node& node) {
  if (const auto* softmax = node.as<op::Softmax>()) return !softmax->log;
  const auto* map = node.as<op::Map>();
  return map != nullptr && std::ranges::count(map->expr.terms, Fn::kSigmoid, &Term::fn) > 0;
}

/// Goes back from `open` through the nodes that `passes` accepts, and gives where it stops.
template <class Test>
std::vector<ValueId> trace_back(const Graph& graph, std::vector<ValueId> open, const Test& passes) {
  const std::vector<Stand> stands = stands_of(graph);
  const Uses uses(graph);
  std::vector<ValueId> stops;
  std::set<ValueId> seen;
  while (!open.empty()) {
    const ValueId id = open.back();
    open.pop_back();
    if (id == kNone || stands[id] == kUntouched || !seen.insert(id).second) continue;
    const auto maker = static_cast<size_t>(uses.producer[id]);
    if (stands[id] == kAfterChoice || !is_float(graph.dtype(id)) || passes(maker)) {
      open.insert(open.end(), graph.nodes[maker].inputs.begin(), graph.nodes[maker].inputs.end());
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

std::vector<Answer> answers_in(const Graph& graph, std::span<const ValueId> deciding) {
  const Uses uses(graph);
  const auto maker_of = [&](ValueId id) -> const Node& { return graph.nodes[uses.producer[id]]; };
  const auto joins = [&](size_t index) {
    const Node& node = graph.nodes[index];
    return node.is<op::Concat>() || node.is<op::Reshape>() || node.is<op::Transpose>();
  };
  const auto decodes = [&](size_t index) {
    return !Layer::of(graph, index) && !squashes(graph.nodes[index]);
  };
  std::vector<Answer> answers;
  const auto add = [&](const Answer& answer) {
    if (std::ranges::count(answers, answer.value, &Answer::value) == 0) answers.push_back(answer);
  };
  for (const ValueId part : trace_back(graph, {deciding.begin(), deciding.end()}, joins)) {
    Answer answer{part};
    for (const ValueId source : trace_back(graph, {part}, decodes)) {
      if (squashes(maker_of(source))) {
        answer.is_squashed = true;
      } else {
        add({source});
      }
    }
    const auto* softmax = maker_of(part).as<op::Softmax>();
    if (softmax != nullptr && !softmax->log) answer.softmax_axis = softmax->axis;
    add(answer);
  }
  return answers;
}

}  // namespace skiff::tools::quantizer
