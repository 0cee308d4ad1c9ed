// A Conv, ConvTranspose or MatMul of two dequantised operands sums their integers, and takes in the
// batch norm and the bias that follow. Its result is float32 until fuse_quantize has run.
#include "base/convert.h"
#include "builder/arithmetic.h"
#include "builder/shaping.h"
#include "passes/passes.h"
#include "passes/quantization/integer_weights.h"

namespace skiff::passes {
namespace {

/// x with each group's channels twice, to meet the two parts of each weight.
Var repeat_groups(Var x, int64_t groups, int64_t in_group, int64_t axis) {
  if (groups == 1) return concat({x, x}, axis);
  std::vector<int64_t> channels;
  for (int64_t i = 0; i < 2 * groups * in_group; ++i) {
    channels.push_back(i / (2 * in_group) * in_group + i % in_group);
  }
  return take(x, x.builder().integers(channels), axis);
}

/// The operands x and weights of a layer whose weights are each the sum of two.
std::pair<Var, Var> doubled(const Node& layer, Var x, Var weights, Var excess) {
  const int64_t size = weights.size(0);
  if (const auto* conv = layer.as<op::Conv>()) {
    return {repeat_groups(x, conv->groups, weights.size(1), 1), concat({weights, excess}, 1)};
  }
  const auto* conv = layer.as<op::ConvTranspose>();
  const int64_t groups = conv != nullptr ? conv->groups : 1;
  Shape shape = weights.type().shape;
  shape[0] *= 2;
  const Var both = concat({reshape(weights, {groups, -1}), reshape(excess, {groups, -1})}, 1);
  return {repeat_groups(x, groups, size / groups, conv != nullptr ? 1 : -1), reshape(both, shape)};
}

class GemmLowering {
 public:
  GemmLowering(const Graph& graph, Builder& builder, GemmChoice choose)
      : graph_(graph),
        uses_(graph),
        builder_(builder),
        choose_(choose),
        vars_(graph.values.size()) {}

  std::optional<Vars> operator()(const Node& node, const Vars& in) {
    if (node.is<op::Dequantize>()) vars_[node.inputs[0]] = in[0];
    if (vars_[node.output()]) return Vars{vars_[node.output()]};  // the end of a folded chain
    const Expr* epilogue = epilogue_of(node.op);
    if (epilogue == nullptr || !epilogue->empty()) return std::nullopt;
    const std::optional<QuantizedValue> x = computed_operand(node.inputs[0]);
    if (!x) return std::nullopt;
    const std::optional<QuantizedValue> second = computed_operand(node.inputs[1]);
    const Var result = second ? of_two_tensors(node, *x, *second, in) : of_weights(node, *x, in);
    return result ? std::optional(Vars{result}) : std::nullopt;
  }

 private:
  std::optional<QuantizedValue> computed_operand(ValueId id) const {
    const std::optional<QuantizedValue> x = dequantized_from(graph_, uses_, id);
    return x && !graph_.is_constant(x->id) ? x : std::nullopt;
  }

  Var of_two_tensors(const Node& node, const QuantizedValue& a, const QuantizedValue& b,
                     const Vars& in) {
    if (!node.is<op::MatMul>() || !choose_(graph_, node, false)) return {};
    const Op gemm = with_integers(node.op, IntegerMath{.zero = a.params.zero_point,
                                                       .second_zero = b.params.zero_point,
                                                       .factors = {a.params.scale * b.params.scale},
                                                       .result = DType::kFloat32});
    if (past_integer_limits(gemm, {vars_[a.id], vars_[b.id]})) return {};
    const Var y = builder_.add(gemm, {vars_[a.id], vars_[b.id]});
    return in[op::kBiasSlot] ? y + in[op::kBiasSlot] : y;
  }

  Var of_weights(const Node& node, const QuantizedValue& x, const Vars& in) {
    const std::optional<Filters> filters = Filters::of(graph_, node);
    const std::optional<StoredWeights> stored =
        filters ? stored_weights(graph_, uses_, node, *filters) : std::nullopt;
    if (!stored) return {};
    AffineTail tail = affine_tail(graph_, uses_, node, *filters);
    if (const Var bias = in[op::kBiasSlot]) {
      Line* line = tail.lines.data();
      for (const double value : to_doubles(bias.constant())) {
        line->shift += value * line->scale;
        ++line;
      }
    }
    const std::optional<IntegerWeights> weights =
        integer_weights(*stored, *filters, x.params, tail.lines);
    if (!weights || !choose_(graph_, node, static_cast<bool>(weights->excess))) return {};
    const Var y = add_layer(node, x, *weights, *filters);
    if (tail.last_map >= 0) vars_[graph_.nodes[tail.last_map].output()] = y;
    return y;
  }

  Var add_layer(const Node& node, const QuantizedValue& x, const IntegerWeights& layer,
                const Filters& filters) {
    Var input = vars_[x.id];
    Var weights = builder_.constant(layer.weights);
    if (layer.excess) {
      std::tie(input, weights) = doubled(node, input, weights, builder_.constant(layer.excess));
    }
    const Op gemm = with_integers(node.op, IntegerMath{.zero = x.params.zero_point,
                                                       .factors = layer.factors,
                                                       .result = DType::kFloat32});
    const Var y = builder_.add(
        gemm, {input, weights, builder_.constant(Tensor::copy_of({filters.channels}, layer.bias))});
    if (layer.remainders.empty()) return y;
    Shape shape = Shape::filled(1 + filters.axes_after_channels, 1);
    shape[0] = filters.channels;
    return y + builder_.constant(Tensor::copy_of(shape, layer.remainders));
  }

  const Graph& graph_;
  Uses uses_;
  Builder& builder_;
  GemmChoice choose_;
  Vars vars_;  ///< the int8 tensors that were dequantised, and the results of folded chains
};

}  // namespace

void lower_gemms(Graph& graph, GemmChoice choose) {
  Builder b;
  rewrite(graph, b, GemmLowering(graph, b, choose));
}

}  // namespace skiff::passes
