#include "decoder/rotations.h"

#include "backend/movement.h"
#include "base/convert.h"
#include "base/math.h"
#include "builder/arithmetic.h"
#include "builder/shaping.h"
#include "passes/passes.h"
#include "passes/run_passes.h"

namespace skiff::decoding {
namespace {

/// The shape with its last axis replaced by two.
Shape with_features(const Shape& shape, const Shape& split) {
  Shape result = shape.slice(0, shape.rank() - 1);
  for (const int64_t size : split) result.push_back(size);
  return result;
}

bool negates(const Node& node) {
  const auto* map = node.as<op::Map>();
  return map != nullptr && map->expr.terms.size() == 2 && map->expr.terms[1].fn == Fn::kNeg;
}

class RotationRewriter {
 public:
  RotationRewriter(const Graph& graph, Builder& builder)
      : graph_(graph), uses_(graph), builder_(builder), vars_(graph.values.size()) {}

  Var& var(ValueId id) {
    if (!vars_[id] && graph_.is_constant(id)) vars_[id] = builder_.constant(graph_.constant(id));
    return vars_[id];
  }

  /// The value in the new form; absent unless it comes from a Map.
  Var rewritten(ValueId id) {
    std::vector<const Node*> moves;
    const Node* map = maker(id);
    for (; map != nullptr && keeps_features(*map); map = maker(map->inputs[0])) {
      moves.insert(moves.begin(), map);
    }
    if (map == nullptr || !map->is<op::Map>()) return {};

    const Shape& shape = graph_.shape(map->output());
    std::vector<Partners> partners;
    Shape split{1, shape.back()};
    for (const ValueId operand : map->inputs) {
      const Partners& found = partners.emplace_back(partners_in(operand, shape));
      if (found.features) split = {found.features.size(-2), found.features.size(-1)};
    }
    Vars operands;
    for (const ValueId operand : map->inputs) {
      const Partners& found = partners[operands.size()];
      const bool fits = found.features && found.features.size(-1) == split[1];
      Var x =
          fits ? found.features : reshape(expand(var(operand), shape), with_features(shape, split));
      for (const Node* move : moves) x = moved(x, *move, split);
      operands.push_back(fits && found.signs ? x * found.signs : x);
    }
    return reshape(builder_.add_multi(map->op, operands)[0], graph_.shape(id));
  }

 private:
  struct Partners {
    Var features;  ///< with the last axis split
    Var signs;     ///< may be absent
  };

  const Node* maker(ValueId id) const {
    return uses_.producer[id] < 0 ? nullptr : &graph_.nodes[uses_.producer[id]];
  }

  /// Where the result of a Slice or Transpose lies in its dense operand.
  Strided place_of(const Node& node) const {
    return viewed_as(graph_, node, {0, dense_strides(graph_.shape(node.inputs[0]))});
  }

  /// Whether the node only moves whole rows of the last axis.
  bool keeps_features(const Node& node) const {
    const Shape& from = graph_.shape(node.inputs[0]);
    const Shape& to = graph_.shape(node.output());
    if (from.rank() == 0 || to.rank() == 0 || std::max(from.rank(), to.rank()) > 4 ||
        from.back() != to.back()) {
      return false;
    }
    if (const auto* transpose = node.as<op::Transpose>()) {
      return transpose->permutation.back() == from.rank() - 1;
    }
    if (!node.is<op::Slice>()) return node.is<op::Reshape>();
    const std::vector<int64_t> axes = sliced_axes(node);
    return std::find(axes.begin(), axes.end(), from.rank() - 1) == axes.end();
  }

  std::vector<int64_t> sliced_axes(const Node& slicing) const {
    std::vector<int64_t> axes =
        to_integers(graph_.constant(slicing.inputs[slicing.has(3) ? 3 : 1]));
    const int rank = graph_.shape(slicing.inputs[0]).rank();
    for (int64_t i = 0; i < std::ssize(axes); ++i) {
      axes[i] = slicing.has(3) ? normalize_axis(axes[i], rank) : i;
    }
    return axes;
  }

  /// Does to split features what the node does to whole ones.
  Var moved(Var x, const Node& move, const Shape& split) {
    if (const auto* turn = move.as<op::Transpose>()) {
      Shape order = turn->permutation;
      order.push_back(order.rank());
      return transpose(x, order);
    }
    if (move.is<op::Reshape>())
      return reshape(x, with_features(graph_.shape(move.output()), split));
    return slice(x, var(move.inputs[1]), var(move.inputs[2]), sliced_axes(move),
                 move.has(4) ? var(move.inputs[4]) : Var());
  }

  /// The tensor of `shape` of whose features the value is one half; else kNone.
  ValueId whole_of(ValueId id, const Shape& shape, int64_t start) const {
    const Node* node = maker(id);
    if (node == nullptr || !node->is<op::Slice>() || graph_.shape(node->inputs[0]) != shape ||
        2 * graph_.shape(id).back() != shape.back()) {
      return kNone;
    }
    const Strided place = place_of(*node);
    return place.offset == start && place.strides == dense_strides(shape) ? node->inputs[0] : kNone;
  }

  /// ONNX's rotary operators join the two axes again. PyTorch writes Concat(-second, first).
  Partners partners_in(ValueId id, const Shape& shape) {
    const Node* node = maker(id);
    if (node == nullptr || graph_.shape(id) != shape) return {};
    const int last = shape.rank() - 1;
    const Shape& from = graph_.shape(node->inputs[0]);
    if (node->is<op::Reshape>() && from.rank() == last + 2 &&
        from.slice(0, last) == shape.slice(0, last)) {
      return {var(node->inputs[0])};
    }
    const Node* negation =
        node->is<op::Concat>() && node->inputs.size() == 2 ? maker(node->inputs[0]) : nullptr;
    if (negation == nullptr || !negates(*negation) || graph_.dtype(id) != DType::kFloat32)
      return {};
    const int64_t half = shape.back() / 2;
    const ValueId whole = whole_of(node->inputs[1], shape, 0);
    if (whole == kNone || whole_of(negation->inputs[0], shape, half) != whole) return {};
    const Var halves = reshape(var(whole), with_features(shape, {2, half}));
    return {slice(halves, {1}, {-3}, {last}, {-1}),
            builder_.constant(Tensor::copy_of({2, 1}, std::array{-1.0F, 1.0F}))};
  }

  const Graph& graph_;
  const Uses uses_;
  Builder& builder_;
  Vars vars_;  // by value
};

}  // namespace

void make_rotations_maps(Graph& graph) {
  Builder b;
  RotationRewriter rewriter(graph, b);
  Vars inputs;
  for (const ValueId id : graph.inputs)
    inputs.push_back(rewriter.var(id) = b.input(graph.type(id)));
  const Vars outputs = b.replay(graph, inputs, [&](const Node& node, Vars in) {
    if (node.is<op::Attention>() || node.is<op::UpdateCache>()) {
      const size_t slot = node.is<op::Attention>() ? 0 : 1;
      if (const Var rows = rewriter.rewritten(node.inputs[slot])) in[slot] = rows;
    }
    const Vars results = b.add_multi(node.op, in);
    for (size_t i = 0; i < node.outputs.size(); ++i) rewriter.var(node.outputs[i]) = results[i];
    return std::optional(results);
  });
  graph = b.finish(outputs);
  run_passes(graph, {{"fuse_maps", passes::fuse_maps}}, {});
}

}  // namespace skiff::decoding
