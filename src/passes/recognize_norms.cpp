// Before opset 17 ONNX had no layer normalisation, so transformers spell it out:
//
//   d = x - mean(x)                              (absent in RMS normalisation)
//   y = d / sqrt(mean(d * d) + epsilon) * scale + bias
//
// One Norm reads x twice and not five times, and keeps d * d out of half-precision storage.
#include <optional>

#include "ir/geometry.h"
#include "ir/shape_rules.h"
#include "passes/passes.h"

namespace skiff::passes {
namespace {

/// An argument of a Map: a value, or else a number.
struct Argument {
  ValueId value = kNone;
  double number = 0;
};
using Arguments = std::array<Argument, 2>;

class Matcher {
 public:
  explicit Matcher(const Graph& graph) : graph_(graph), uses_(graph) {}

  bool is_read_once(ValueId id) const { return uses_.count[id] == 1; }

  const Node* producer(ValueId id) const {
    return id == kNone || uses_.producer[id] < 0 ? nullptr : &graph_.nodes[uses_.producer[id]];
  }

  /// The arguments, if `id` is made by a Map of the one function `fn`. A number comes second.
  std::optional<Arguments> map(ValueId id, Fn fn) const {
    const Node* node = producer(id);
    if (node == nullptr || !node->is<op::Map>()) return std::nullopt;
    const std::vector<Term>& terms = node->as<op::Map>()->expr.terms;
    if (terms.back().fn != fn) return std::nullopt;
    Arguments arguments;
    for (int i = 0; i < info(fn).arity; ++i) {
      const Term& term = terms[terms.back().args[i]];
      if (info(term.fn).arity > 0) return std::nullopt;
      arguments[i] = {term.fn == Fn::kInput ? node->inputs[term.args[0]] : kNone, term.value};
    }
    const bool commutes = fn == Fn::kAdd || fn == Fn::kMul;
    const auto is_fixed = [&](const Argument& a) {
      return a.value == kNone || graph_.is_constant(a.value);
    };
    if (commutes && is_fixed(arguments[0])) std::swap(arguments[0], arguments[1]);
    return arguments;
  }

  /// If `id` is a mean over trailing axes: what it averages, and the first of those axes.
  std::pair<ValueId, int> mean(ValueId id) const {
    const Node* node = producer(id);
    const op::Reduce* reduce = node == nullptr ? nullptr : node->as<op::Reduce>();
    if (reduce == nullptr || reduce->kind != op::Reduce::Kind::kMean || !reduce->keep_dims ||
        !graph_.is_constant(node->inputs[1]) || !graph_.type(node->inputs[0]).ranked) {
      return {kNone, 0};
    }
    const Shape reduced = reduced_axes(graph_, *node);
    const int64_t* first = std::find(reduced.begin(), reduced.end(), 1);
    if (first == reduced.end() || std::find(first, reduced.end(), 0) != reduced.end()) {
      return {kNone, 0};
    }
    return {node->inputs[0], static_cast<int>(first - reduced.begin())};
  }

  /// The value under the root, if `id` is d / sqrt(v) or d * (1 / sqrt(v)); and d.
  std::pair<ValueId, ValueId> divided_by_root(ValueId id) const {
    std::optional<Arguments> outer = map(id, Fn::kDiv);
    ValueId root = outer ? (*outer)[1].value : kNone;
    if (!outer && (outer = map(id, Fn::kMul))) {
      const auto inverse = map((*outer)[1].value, Fn::kDiv);
      if (inverse && (*inverse)[0].value == kNone && (*inverse)[0].number == 1) {
        root = (*inverse)[1].value;
      }
    }
    const auto under = map(root, Fn::kSqrt);
    if (!under || !outer) return {kNone, kNone};
    return {(*under)[0].value, (*outer)[0].value};
  }

 private:
  const Graph& graph_;
  Uses uses_;
};

void recognize_core(const Matcher& match, Node& node) {
  const auto [under_root, deviation] = match.divided_by_root(node.output());
  const auto sum = match.map(under_root, Fn::kAdd);
  if (!sum || (*sum)[1].value != kNone || deviation == kNone) return;
  const auto [squares, axis] = match.mean((*sum)[0].value);
  const auto factors = match.map(squares, Fn::kMul);
  if (!factors || (*factors)[0].value != deviation || (*factors)[1].value != deviation) return;

  const auto difference = match.map(deviation, Fn::kSub);
  const bool center = difference && (*difference)[0].value != kNone &&
                      match.mean((*difference)[1].value) == std::pair((*difference)[0].value, axis);
  node.op = op::Norm{axis, static_cast<float>((*sum)[1].number), center};
  node.inputs = {center ? (*difference)[0].value : deviation, kNone, kNone};
}

/// Takes a constant factor as the scale of the Norm before it, or a constant term as its bias.
void absorb(const Graph& graph, const Matcher& match, Node& node, Fn fn, size_t slot) {
  const auto arguments = match.map(node.output(), fn);
  if (!arguments) return;
  const auto [normalized, constant] = std::pair((*arguments)[0].value, (*arguments)[1].value);
  const Node* norm = match.producer(normalized);
  if (norm == nullptr || !norm->is<op::Norm>() || !match.is_read_once(normalized) ||
      norm->has(slot) || norm->has(2) || !graph.is_constant(constant)) {
    return;
  }
  // Only a plain vector along the last axis, as kernels expect of a layer normalisation.
  const Type& x = graph.type(normalized);
  const Shape& shape = graph.shape(constant);
  if (!x.ranked || shape.rank() == 0 || shape.rank() > x.shape.rank() ||
      shape.elements() != shape.back() || x.shape.back() == 1) {
    return;
  }
  node = {norm->op, norm->inputs, node.outputs, norm->name};
  node.inputs[slot] = constant;
}

}  // namespace

void recognize_norms(Graph& graph) {
  const Matcher match(graph);
  for (Node& node : graph.nodes) {
    if (!node.is<op::Map>()) continue;
    recognize_core(match, node);
    absorb(graph, match, node, Fn::kMul, 1);
    absorb(graph, match, node, Fn::kAdd, 2);
  }
}

}  // namespace skiff::passes
