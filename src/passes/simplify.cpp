// Local rewrites that each look at one node and at what leads straight to it.
#include <cmath>
#include <numeric>
#include <optional>

#include "base/convert.h"
#include "base/math.h"
#include "ir/geometry.h"
#include "ir/rnn_slots.h"
#include "passes/passes.h"

namespace skiff::passes {
namespace {

/// The operand's value, if a term can stand for it without changing the Map's shape.
std::optional<double> as_term(const Graph& graph, const Node& node, size_t slot) {
  const ValueId id = node.inputs[slot];
  if (!graph.is_constant(id) || graph.constant(id).elements() != 1) return std::nullopt;
  const bool covered = std::any_of(node.inputs.begin(), node.inputs.end(), [&](ValueId other) {
    return !graph.is_constant(other) && broadcasts_into(graph.type(id), graph.type(other));
  });
  const double value = to_doubles(graph.constant(id))[0];
  if (!covered || (!is_float(graph.dtype(id)) && std::abs(value) >= 0x1p53)) return std::nullopt;
  return value;
}

/// Adds `term`, or a cheaper equal. x + 0 is taken as x, which differs only in the sign of a zero.
uint8_t add_simplified(Expr& expr, const Term& term) {
  const uint8_t a = term.args[0];
  const uint8_t b = term.args[1];
  const auto is = [&](uint8_t index, double value) {
    return expr.terms[index].fn == Fn::kConstant && expr.terms[index].value == value;
  };
  const auto times = [&](uint8_t x, uint8_t y) { return expr.add({Fn::kMul, term.dtype, {x, y}}); };
  switch (term.fn) {
    case Fn::kCast: return expr.terms[a].dtype == term.dtype ? a : expr.add(term);
    case Fn::kAdd: return is(b, 0) ? a : is(a, 0) ? b : expr.add(term);
    case Fn::kSub: return is(b, 0) ? a : expr.add(term);
    case Fn::kMul: return is(b, 1) ? a : is(a, 1) ? b : expr.add(term);
    case Fn::kDiv: return is(b, 1) ? a : expr.add(term);
    case Fn::kPow:
      if (is(b, 1)) return a;
      if (is(b, 2)) return times(a, a);
      if (is(b, 3)) return times(times(a, a), a);
      return is(b, 0.5) ? expr.add({Fn::kSqrt, term.dtype, {a}}) : expr.add(term);
    default: return expr.add(term);
  }
}

/// False if simplify_map would surely change nothing, as for most Maps at each new shape.
bool may_simplify(const Graph& graph, const Node& node, const Expr& expr) {
  for (auto id = node.inputs.begin(); id != node.inputs.end(); ++id) {
    if (graph.is_constant(*id) || std::find(node.inputs.begin(), id, *id) != id) return true;
  }
  const auto is_neutral = [&](uint8_t index) {
    const Term& term = expr.terms[index];
    return term.fn == Fn::kConstant && (term.value == 0 || term.value == 1);
  };
  return std::any_of(expr.terms.begin(), expr.terms.end(), [&](const Term& term) {
    if (term.fn == Fn::kCast || term.fn == Fn::kPow) return true;
    if (term.fn == Fn::kInput) return term.dtype != graph.dtype(node.inputs[term.args[0]]);
    return (term.fn == Fn::kAdd || term.fn == Fn::kSub || term.fn == Fn::kMul ||
            term.fn == Fn::kDiv) &&
           (is_neutral(term.args[0]) || is_neutral(term.args[1]));
  });
}

void simplify_map(const Graph& graph, Node& node, Expr& expr) {
  if (!may_simplify(graph, node, expr)) return;
  Expr result;
  result.terms.reserve(expr.terms.size());
  std::vector<ValueId> operands;
  operands.reserve(node.inputs.size());
  std::array<uint8_t, UINT8_MAX + 1> index{};
  std::vector<Term> leaves;
  leaves.reserve(node.inputs.size());
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    const ValueId id = node.inputs[slot];
    if (const std::optional<double> value = as_term(graph, node, slot)) {
      leaves.push_back({Fn::kConstant, graph.dtype(id), {}, *value});
      continue;
    }
    const auto position = std::find(operands.begin(), operands.end(), id) - operands.begin();
    if (position == std::ssize(operands)) operands.push_back(id);
    leaves.push_back({Fn::kInput, graph.dtype(id), {static_cast<uint8_t>(position)}});
  }
  for (size_t i = 0; i < expr.terms.size(); ++i) {
    Term term = expr.terms[i];
    for (int arg = 0; arg < info(term.fn).arity; ++arg) term.args[arg] = index[term.args[arg]];
    index[i] = add_simplified(result, term.fn == Fn::kInput ? leaves[term.args[0]] : term);
  }
  result.finish(index[expr.terms.size() - 1]);
  expr = std::move(result);
  node.inputs = std::move(operands);
}

/// Whether the node's output is its first input.
bool does_nothing(const Graph& graph, const Node& node) {
  if (const auto* map = node.as<op::Map>()) {
    return node.inputs.size() == 1 && map->expr.terms.back().fn == Fn::kInput;
  }
  if (const auto* transpose = node.as<op::Transpose>()) {
    const Shape& order = transpose->permutation;
    return order.rank() > 0 && order[0] == 0 && std::is_sorted(order.begin(), order.end());
  }
  if (node.is<op::Concat>()) return node.inputs.size() == 1;
  if (!node.has(0) || node.outputs.size() != 1 || integers_of(node.op) != nullptr) return false;
  const Type& output = graph.type(node.output());
  if (!output.is_fixed() || output != graph.type(node.inputs[0])) return false;
  const auto* reduce = node.as<op::Reduce>();
  if (node.is<op::Slice>() && node.has(4)) {
    if (!graph.is_constant(node.inputs[4])) return false;
    const Shape steps = constant_list(graph, node.inputs[4]);
    return std::all_of(steps.begin(), steps.end(), [](int64_t step) { return step > 0; });
  }
  return node.is<op::Reshape>() || node.is<op::Expand>() || node.is<op::Slice>() ||
         (reduce != nullptr && reduce->kind < op::Reduce::Kind::kArgMax);
}

void join_reshapes(Graph& graph, Node& node, const Node& first) {
  const Type type = graph.type(node.output());
  if (!type.is_fixed()) return;
  node.op = op::Reshape{op::Reshape::Kind::kExact};
  const std::span sizes(type.shape.begin(), type.shape.end());
  node.inputs = {first.inputs[0], graph.add_constant(Tensor::copy_of({type.shape.rank()}, sizes))};
}

void join_transposes(Node& node, Shape& order, const Node& first) {
  const Shape& earlier = first.as<op::Transpose>()->permutation;
  if (order.rank() == 0 || order.rank() != earlier.rank()) return;
  for (int64_t& axis : order) {
    axis = normalize_axis(earlier[normalize_axis(axis, order.rank())], order.rank());
  }
  node.inputs[0] = first.inputs[0];
}

void absorb_padding(const Graph& graph, Node& node, Window& window, const Node& pad) {
  const IntegerMath* math = integers_of(node.op);
  const double zero = math != nullptr ? math->zero : 0;
  const auto is_zero = [&](ValueId id) {
    if (id == kNone) return zero == 0;
    return graph.is_constant(id) && to_doubles(graph.constant(id))[0] == zero;
  };
  if (window.padding != Window::Padding::kExplicit ||
      pad.as<op::Pad>()->mode != op::Pad::Mode::kConstant || !graph.type(pad.inputs[0]).ranked ||
      !graph.is_constant(pad.inputs[1]) || !is_zero(pad.inputs[2]) ||
      (pad.has(3) && !graph.is_constant(pad.inputs[3]))) {
    return;
  }
  const PadAmounts amounts = pad_amounts(graph, pad);
  for (int axis = 0; axis < amounts.begin.rank(); ++axis) {
    const auto [least, most] = std::minmax({amounts.begin[axis], amounts.end[axis]});
    if (least < 0 || most > (axis < 2 ? 0 : window.extent(axis - 2))) return;
  }
  for (int axis = 0; axis < window.rank(); ++axis) {
    window.pads_begin[axis] += amounts.begin[axis + 2];
    window.pads_end[axis] += amounts.end[axis + 2];
  }
  node.inputs[0] = pad.inputs[0];
}

void join_with_producer(Graph& graph, Node& node, const Node& producer) {
  auto* transpose = std::get_if<op::Transpose>(&node.op);
  auto* conv = std::get_if<op::Conv>(&node.op);
  if (node.is<op::Reshape>() && producer.is<op::Reshape>()) {
    join_reshapes(graph, node, producer);
  } else if (transpose != nullptr && producer.is<op::Transpose>()) {
    join_transposes(node, transpose->permutation, producer);
  } else if (conv != nullptr && producer.is<op::Pad>()) {
    absorb_padding(graph, node, conv->window, producer);
  }
}

/// Whether a value is a small constant of zeros that has only been stretched, cut or rearranged.
bool is_stretched_zeros(const Graph& graph, const Uses& uses, ValueId id) {
  constexpr int kFarthest = 32;
  constexpr size_t kMostBytes = size_t{64} << 10;
  for (int step = 0; step < kFarthest && !graph.is_constant(id); ++step) {
    if (uses.producer[id] < 0) return false;
    const Node& node = graph.nodes[uses.producer[id]];
    if (!node.is<op::Expand>() && !node.is<op::Slice>() && !node.is<op::Reshape>() &&
        !node.is<op::Transpose>()) {
      return false;
    }
    id = node.inputs[0];
  }
  const Tensor& source = graph.constant(id);
  const auto* bytes = static_cast<const uint8_t*>(source.data());
  return source && source.bytes() <= kMostBytes &&
         std::all_of(bytes, bytes + source.bytes(), [](uint8_t byte) { return byte == 0; });
}

/// An absent state is zeros. Exporters spell those out for the batch, in up to 15 nodes that each
/// new shape would fold again.
void drop_zero_states(const Graph& graph, const Uses& uses, Node& layer) {
  for (const rnn::Slot slot : {rnn::kFirstHidden, rnn::kFirstCell}) {
    ValueId& id = layer.inputs[slot];
    if (id != kNone && !graph.is_constant(id) && is_stretched_zeros(graph, uses, id)) id = kNone;
  }
}

}  // namespace

void simplify(Graph& graph) {
  const Uses uses(graph);
  std::vector<ValueId> alias(graph.values.size());
  std::iota(alias.begin(), alias.end(), 0);
  for (Node& node : graph.nodes) {
    for (ValueId& id : node.inputs) {
      if (id != kNone) id = alias[id];
    }
    if (auto* map = std::get_if<op::Map>(&node.op)) {
      simplify_map(graph, node, map->expr);
    } else if (node.is<op::Rnn>()) {
      drop_zero_states(graph, uses, node);
    } else if (node.has(0) && uses.producer[node.inputs[0]] >= 0) {
      join_with_producer(graph, node, graph.nodes[uses.producer[node.inputs[0]]]);
    }
    if (does_nothing(graph, node)) alias[node.output()] = node.inputs[0];
  }
  for (ValueId& id : graph.outputs) id = alias[id];
}

}  // namespace skiff::passes
