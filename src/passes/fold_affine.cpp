// (W x + b) * scale + shift = (W * scale) x + (b * scale + shift), for each output channel.
//
// There is no pattern for batch norm or for a bias: any chain of Maps is folded for as long as it
// is affine in the layer's output, with constants that vary only by channel.
#include <cmath>
#include <optional>

#include "base/math.h"
#include "passes/passes.h"

namespace skiff::passes {
namespace {

/// scale * x + shift, for one channel.
struct Line {
  double scale = 0;
  double shift = 0;
};

/// A layer with constant float32 weights, in the terms that the three operators share.
struct Layer {
  int64_t channels;
  int axes_after_channels;  ///< in the output
};

std::optional<Layer> foldable_layer(const Graph& graph, const Node& node) {
  const Expr* epilogue = epilogue_of(node.op);
  if (epilogue == nullptr || !epilogue->empty() || !graph.is_constant(node.inputs[1]) ||
      graph.dtype(node.inputs[1]) != DType::kFloat32 ||
      (node.has(op::kBiasSlot) && !graph.is_constant(node.inputs[op::kBiasSlot]))) {
    return std::nullopt;
  }
  const Shape& weights = graph.shape(node.inputs[1]);
  if (weights.elements() == 0) return std::nullopt;
  if (node.is<op::Conv>()) return Layer{weights[0], weights.rank() - 2};
  if (const auto* conv = node.as<op::ConvTranspose>()) {
    return Layer{weights[1] * conv->groups, weights.rank() - 2};
  }
  return weights.rank() == 2 ? std::optional(Layer{weights[1], 0}) : std::nullopt;
}

bool is_per_channel(const Graph& graph, ValueId id, const Type& output, const Layer& layer) {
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
bool apply_map(const Graph& graph, const Node& map, ValueId x, const Layer& layer,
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

Tensor scaled_weights(const Node& node, const Tensor& weights, const std::vector<Line>& lines) {
  // The weights are [groups, repeats, channels of a group, run], whichever the operator.
  const Shape& shape = weights.shape();
  const auto* transposed = node.as<op::ConvTranspose>();
  const int64_t groups = transposed != nullptr ? transposed->groups : 1;
  const int64_t repeats = node.is<op::Conv>() ? 1 : shape[0] / groups;
  const int64_t channels = std::ssize(lines) / groups;
  const int64_t run = weights.elements() / (groups * repeats * channels);
  Tensor result(DType::kFloat32, shape);
  const float* from = weights.values<float>().data();
  float* to = result.values<float>().data();
  for (int64_t row = 0; row < groups * repeats; ++row) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      const auto scale = static_cast<float>(lines[row / repeats * channels + channel].scale);
      for (int64_t i = 0; i < run; ++i) *to++ = *from++ * scale;
    }
  }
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

}  // namespace

void fold_affine(Graph& graph) {
  const Uses uses(graph);
  for (Node& node : graph.nodes) {
    const std::optional<Layer> layer = foldable_layer(graph, node);
    if (!layer) continue;
    std::vector<Line> lines(layer->channels, {1, 0});
    ValueId end = node.output();
    Node* last_map = nullptr;
    while (uses.count[end] == 1 && uses.last[end] < std::ssize(graph.nodes)) {
      Node& reader = graph.nodes[uses.last[end]];
      if (!reader.is<op::Map>() || !apply_map(graph, reader, end, *layer, lines)) break;
      last_map = &reader;
      end = reader.output();
    }
    if (last_map == nullptr) continue;

    const auto any = [&](auto test) { return std::any_of(lines.begin(), lines.end(), test); };
    if (any([](const Line& line) { return line.scale != 1; })) {
      const ValueId old = node.inputs[1];
      node.inputs[1] = graph.add_constant(scaled_weights(node, graph.constant(old), lines));
      // Freed now, so that loading never holds two copies of the whole model.
      if (uses.count[old] == 1) graph.values[old].constant = {};
    }
    if (node.has(op::kBiasSlot) || any([](const Line& line) { return line.shift != 0; })) {
      node.inputs[op::kBiasSlot] = graph.add_constant(shifted_bias(graph, node, lines));
    }
    // The layer now makes the chain's result, and the chain is left to make a value that is dead.
    std::swap(node.outputs[0], last_map->outputs[0]);
  }
}

}  // namespace skiff::passes
