// (W x + b) * scale + shift = (W * scale) x + (b * scale + shift), for each output channel.
//
// There is no pattern for batch norm or for a bias: any chain of Maps is folded for as long as it
// is affine in the layer's output, with constants that vary only by channel.
#include <array>
#include <cmath>
#include <cstring>
#include <optional>

#include "base/math.h"
#include "passes/affine.h"
#include "passes/passes.h"

namespace skiff::passes {
namespace {

bool is_per_channel(const Graph& graph, ValueId id, const Type& output, const Filters& layer) {
  if (!graph.is_constant(id)) return false;
  const Shape& shape = graph.shape(id);
  if (shape.rank() > (output.ranked ? output.shape.rank() : 1)) return false;
  const int axis = shape.rank() - 1 - layer.axes_after_channels;
  return shape.elements() == 1 ||
         (axis >= 0 && shape[axis] == layer.channels && shape.elements() == layer.channels);
}

std::optional<Line> combine(Fn fn, const Line& a, const Line& b) {
  if (fn == Fn::kAdd) return Line{a.scale + b.scale, a.shift + b.shift};
  if (fn == Fn::kSub) return Line{a.scale - b.scale, a.shift - b.shift};
  if (fn == Fn::kNeg) return Line{-a.scale, -a.shift};
  if (fn == Fn::kMul && a.scale == 0) return Line{b.scale * a.shift, b.shift * a.shift};
  if (fn == Fn::kMul && b.scale == 0) return Line{a.scale * b.shift, a.shift * b.shift};
  if (fn == Fn::kDiv && b.scale == 0) return Line{a.scale / b.shift, a.shift / b.shift};
  return std::nullopt;
}

/// Applies a Map to `lines`, which stand for its operand `x`. False, with `lines` as they were, if
/// the result is not affine.
bool apply_map(const Graph& graph, const Node& map, ValueId x, const Filters& layer,
               std::vector<Line>& lines) {
  for (const ValueId id : map.inputs) {
    if (graph.dtype(id) != DType::kFloat32) return false;
    if (id != x && !is_per_channel(graph, id, graph.type(x), layer)) return false;
  }
  const std::vector<Term>& terms = map.as<op::Map>()->expr.terms;
  std::vector<Line> results(lines.size());
  std::vector<Line> values(terms.size());
  for (size_t channel = 0; channel < lines.size(); ++channel) {
    for (size_t i = 0; i < terms.size(); ++i) {
      const Term& term = terms[i];
      std::optional<Line> line = Line{0, term.value};
      if (term.fn == Fn::kInput && map.inputs[term.args[0]] == x) {
        line = lines[channel];
      } else if (term.fn == Fn::kInput) {
        const auto constant = graph.constant(map.inputs[term.args[0]]).values<float>();
        line->shift = constant[constant.size() == 1 ? 0 : channel];
      } else if (term.fn != Fn::kConstant) {
        line = combine(term.fn, values[term.args[0]], values[term.args[1]]);
      }
      if (!line || term.dtype != DType::kFloat32 || !(std::abs(line->scale) < 0x1p64) ||
          !(std::abs(line->shift) < 0x1p64)) {
        return false;
      }
      values[i] = *line;
    }
    results[channel] = values.back();
  }
  lines = std::move(results);
  return true;
}

Tensor scaled_weights(const Filters& filters, const Tensor& weights,
                      const std::vector<Line>& lines) {
  Tensor result(DType::kFloat32, weights.shape());
  const float* from = weights.values<float>().data();
  float* to = result.values<float>().data();
  filters.for_each_run([&](int64_t channel, int64_t first) {
    const auto scale = static_cast<float>(lines[channel].scale);
    const int64_t end = first + filters.run;
    // Pieces of a fixed size become vector instructions.
    for (std::array<float, 4> piece; first + std::ssize(piece) <= end; first += std::ssize(piece)) {
      std::memcpy(piece.data(), from + first, sizeof piece);
      for (float& weight : piece) weight *= scale;
      std::memcpy(to + first, piece.data(), sizeof piece);
    }
    for (; first < end; ++first) to[first] = from[first] * scale;
  });
  return result;
}

Tensor shifted_bias(const Graph& graph, const Node& node, const std::vector<Line>& lines) {
  Tensor bias = node.has(op::kBiasSlot) ? graph.constant(node.inputs[op::kBiasSlot]).clone()
                                        : Tensor::zeros(DType::kFloat32, {std::ssize(lines)});
  const Line* line = lines.data();
  for (float& value : bias.values<float>()) {
    value = static_cast<float>(value * line->scale + line->shift);
    ++line;
  }
  return bias;
}

/// Packed weights may be shared, and cannot be scaled without loss. They take only a shift.
std::optional<Filters> packed_filters(const Graph& graph, const Node& node) {
  const auto* product = node.as<op::PackedMatMul>();
  if (product == nullptr || !product->epilogue.empty() ||
      (node.has(op::kBiasSlot) && !graph.is_constant(node.inputs[op::kBiasSlot]))) {
    return std::nullopt;
  }
  return Filters{1, 0, product->matrix.columns, 0, product->window.rank()};
}

}  // namespace

std::optional<Filters> Filters::of(const Graph& graph, const Node& node) {
  const Expr* epilogue = epilogue_of(node.op);
  if (epilogue == nullptr || !epilogue->empty() || graph.dtype(node.inputs[1]) != DType::kFloat32 ||
      (node.has(op::kBiasSlot) && !graph.is_constant(node.inputs[op::kBiasSlot]))) {
    return std::nullopt;
  }
  const Shape& weights = graph.shape(node.inputs[1]);
  const int rank = weights.rank();
  if (weights.elements() <= 0 || rank < 2 || (node.is<op::MatMul>() && rank > 2))
    return std::nullopt;
  if (node.is<op::Conv>()) {
    return Filters{1, 1, weights[0], weights.elements() / weights[0], rank - 2};
  }
  const auto* transposed = node.as<op::ConvTranspose>();
  const int64_t groups = transposed != nullptr ? transposed->groups : 1;
  return Filters{groups, weights[0] / groups, weights[1] * groups,
                 weights.slice(2, rank).elements(), rank - 2};
}

AffineTail affine_tail(const Graph& graph, const Uses& uses, const Node& layer,
                       const Filters& filters) {
  AffineTail tail{std::vector<Line>(filters.channels, {1, 0})};
  ValueId end = layer.output();
  while (uses.count[end] == 1 && uses.last[end] < std::ssize(graph.nodes)) {
    const Node& reader = graph.nodes[uses.last[end]];
    if (!reader.is<op::Map>() || !apply_map(graph, reader, end, filters, tail.lines)) break;
    tail.last_map = uses.last[end];
    end = reader.output();
  }
  return tail;
}

void fold_affine(Graph& graph) {
  const Uses uses(graph);
  for (Node& node : graph.nodes) {
    const std::optional<Filters> filters =
        node.is<op::PackedMatMul>() ? packed_filters(graph, node) : Filters::of(graph, node);
    if (!filters || !graph.is_constant(node.inputs[1])) continue;
    const AffineTail tail = affine_tail(graph, uses, node, *filters);
    if (tail.last_map < 0) continue;

    const std::vector<Line>& lines = tail.lines;
    const auto any = [&](auto test) { return std::any_of(lines.begin(), lines.end(), test); };
    if (any([](const Line& line) { return line.scale != 1; })) {
      if (node.is<op::PackedMatMul>()) continue;
      const ValueId old = node.inputs[1];
      node.inputs[1] = graph.add_constant(scaled_weights(*filters, graph.constant(old), lines));
      // Freed now, so that loading never holds two copies of the whole model.
      if (uses.count[old] == 1) graph.values[old].constant = {};
    }
    if (node.has(op::kBiasSlot) || any([](const Line& line) { return line.shift != 0; })) {
      node.inputs[op::kBiasSlot] = graph.add_constant(shifted_bias(graph, node, lines));
    }
    // The layer now makes the chain's result, and the chain is left to make a value that is dead.
    std::swap(node.outputs[0], graph.nodes[tail.last_map].outputs[0]);
  }
}

}  // namespace skiff::passes
