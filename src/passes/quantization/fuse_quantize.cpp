// Works back from each Quantize, and makes integers of as much as it can of what leads to it:
//
//   an int8 Conv or MatMul to float32  requantizes to int8
//   a clamp                            becomes the bounds of that result
//   a function of one int8 tensor      becomes a LookupTable
//   an Add, Sub or Mul of two          becomes a QuantizedBinary
//   an average or a linear Resize      gets `integers`
//   what only picks elements           picks them after they are quantised
//
// No rounding is added or dropped: each result is rounded once, where the file rounds it.
//
// A NaN gets the lowest quantised value. So a Quantize takes in a lower bound that raises it, or
// moves above a maximum, only where no NaN can arrive.
#include <cmath>

#include "ir/geometry.h"
#include "passes/passes.h"
#include "passes/quantization/quantized.h"
#include "reference/evaluate.h"

namespace skiff::passes {
namespace {

/// How many nodes a Quantize may move past.
constexpr int kMaxMoves = 32;

/// The term that an expression clamps last, with `target` narrowed to do that clamping itself.
uint8_t strip_clamps(const Expr& expr, Quantization& target) {
  auto top = static_cast<uint8_t>(expr.terms.size() - 1);
  while (expr.terms[top].fn == Fn::kMin || expr.terms[top].fn == Fn::kMax) {
    const Term& term = expr.terms[top];
    const int side = expr.terms[term.args[1]].fn == Fn::kConstant ? 1 : 0;
    const Term& bound = expr.terms[term.args[side]];
    if (bound.fn != Fn::kConstant || std::isnan(bound.value)) break;
    const int8_t value = target(static_cast<float>(bound.value));
    (term.fn == Fn::kMin ? target.max : target.min) = value;
    top = term.args[1 - side];
  }
  return top;
}

/// Nothing where an operand's scale is so much larger than the result's that 16 bits are too few.
std::optional<op::QuantizedBinary> quantized_binary(Fn fn, QuantParams a, QuantParams b,
                                                    const Quantization& target) {
  constexpr int kLeastBits = 10;
  op::QuantizedBinary binary{.zeros = {a.zero_point, b.zero_point}, .bounds = target.bounds()};
  const double scale = target.params.scale;
  if (fn == Fn::kMul) {
    binary.kind = op::QuantizedBinary::Kind::kMul;
    binary.scale = FixedPointMultiplier::of(a.scale / scale * b.scale);
    return binary;
  }
  const double room = INT16_MAX * scale / std::max(a.scale, b.scale);
  const int bits = std::min(std::ilogb(room), FixedPointMultiplier::kMaxShift);
  if (bits < kLeastBits) return std::nullopt;
  const auto weight = [&](double own) { return std::lround(std::ldexp(own / scale, bits)); };
  binary.weights = {static_cast<int16_t>(weight(a.scale)),
                    static_cast<int16_t>(weight(fn == Fn::kSub ? -b.scale : b.scale))};
  binary.scale = FixedPointMultiplier::of(std::ldexp(1, -bits));
  return binary;
}

/// The averages of images, for which every device has integer kernels.
bool is_image_average(const Graph& graph, const Node& node) {
  if (const auto* pool = node.as<op::Pool>()) return pool->kind == op::Pool::Kind::kAverage;
  if (!node.has(0) || graph.shape(node.inputs[0]).rank() != 4) return false;
  if (const auto* reduce = node.as<op::Reduce>()) {
    return reduce->kind == op::Reduce::Kind::kMean && graph.is_constant(node.inputs[1]) &&
           reduced_axes(graph, node) == Shape{0, 0, 1, 1};
  }
  const auto* resize = node.as<op::Resize>();
  return resize != nullptr && resize->mode == op::Resize::Mode::kLinear && !resize->antialias &&
         resize->transform != op::Resize::Transform::kCropAndResize;
}

/// `map`, if any, and then the Quantize, for all 256 inputs, by the reference kernels.
Tensor table_of(QuantParams input, const Op* map, const Quantization& target) {
  std::array<int8_t, op::LookupTable::kEntries> table{};
  std::array<float, op::LookupTable::kEntries> reals{};
  for (int i = 0; i < op::LookupTable::kEntries; ++i) {
    reals[i] = static_cast<float>(i + INT8_MIN - input.zero_point) * input.scale;
  }
  Tensor values = Tensor::copy_of({op::LookupTable::kEntries}, reals);
  if (map != nullptr) values = reference::evaluate(*map, std::array{values})[0];
  const auto mapped = values.values<float>();
  std::transform(mapped.begin(), mapped.end(), table.begin(), target);
  return Tensor::copy_of({op::LookupTable::kEntries}, table);
}

class QuantizeFusion {
 public:
  QuantizeFusion(const Graph& graph, Builder& builder)
      : graph_(graph),
        uses_(graph),
        is_finite_(finite_values(graph)),
        builder_(builder),
        vars_(graph.values.size()) {
    for (const Node& node : graph.nodes) {
      if (node.is<op::ShapeOf>()) --uses_.count[node.inputs[0]];
    }
  }

  std::optional<Vars> operator()(const Node& node, const Vars& in) {
    for (size_t slot = 0; slot < in.size(); ++slot) {
      if (node.has(slot)) vars_[node.inputs[slot]] = in[slot];
    }
    const std::optional<Quantization> target = standard_quantization(graph_, node);
    if (!target) return std::nullopt;
    name_ = node.name;
    return Vars{quantized(node.inputs[0], *target, 0)};
  }

 private:
  /// A tensor in int8. The node that makes it is replaced only if nothing else reads it.
  Var quantized(ValueId id, const Quantization& target, int moves) {
    const Node* node = producer_of(graph_, uses_, id);
    const bool replaceable = node != nullptr && uses_.count[id] == 1 && moves < kMaxMoves;
    if (const Var result = replaceable ? replace(*node, target, moves + 1) : Var()) return result;
    builder_.set_name(name_);
    if (const std::optional<QuantizedValue> source = dequantized_from(graph_, uses_, id)) {
      return look_up(*source, nullptr, target);
    }
    return quantize(vars_[id], target);
  }

  Var replace(const Node& node, const Quantization& target, int moves) {
    if (node.is<op::Map>()) return of_map(node, target, moves);
    if (node.is<op::Dequantize>()) return of_round_trip(node, target, moves);
    if (const IntegerMath* math = integers_of(node.op)) return of_gemm(node, *math, target);
    if (is_image_average(graph_, node)) return of_average(node, target);
    // These two may pick only a few of the elements.
    if (node.is<op::Slice>() || node.is<op::Gather>()) return {};
    const std::optional<float> padding = pads_with(graph_, node);
    if (!picks_elements(node) && !padding) return {};
    if (node.is<op::Pool>() && !is_finite_[node.inputs[0]]) return {};
    Vars in = operands(node);
    for (size_t slot = 0; slot < picked_operands(node); ++slot) {
      in[slot] = quantized(node.inputs[slot], target, moves);
    }
    if (padding) in[2] = builder_.scalar(target(*padding), DType::kInt8);
    return add(node, node.op, in);
  }

  Var of_gemm(const Node& node, IntegerMath math, const Quantization& target) {
    if (math.result != DType::kFloat32 || !epilogue_of(node.op)->empty()) return {};
    for (float& factor : math.factors) factor = target.factor_from(factor);
    math.result = DType::kInt8;
    math.bounds = target.bounds();
    return add(node, with_integers(node.op, std::move(math)), operands(node));
  }

  Var of_average(const Node& node, const Quantization& target) {
    const std::optional<QuantizedValue> x = dequantized_from(graph_, uses_, node.inputs[0]);
    if (!x) return {};
    const Op average =
        with_integers(node.op, IntegerMath{.zero = x->params.zero_point,
                                           .factors = {target.factor_from(x->params.scale)},
                                           .bounds = target.bounds()});
    Vars in = operands(node);
    in[0] = vars_[x->id];
    return past_integer_limits(average, in) ? Var() : add(node, average, in);
  }

  /// Quantising again with the same parameters only clamps, which the first Quantize can do too.
  Var of_round_trip(const Node& node, const Quantization& target, int moves) {
    const Node* first = producer_of(graph_, uses_, node.inputs[0]);
    std::optional<Quantization> both = first ? standard_quantization(graph_, *first) : std::nullopt;
    if (!both || uses_.count[node.inputs[0]] != 1 || both->params != target.params ||
        standard_params(graph_, node) != target.params) {
      return {};
    }
    both->min = std::clamp(both->min, target.min, target.max);
    both->max = std::clamp(both->max, target.min, target.max);
    return quantized(first->inputs[0], *both, moves);
  }

  Var of_map(const Node& node, const Quantization& target, int moves) {
    const Expr& expr = node.as<op::Map>()->expr;
    Quantization clamping = target;
    const Term& core = expr.terms[strip_clamps(expr, clamping)];
    if (core.fn == Fn::kInput && node.inputs.size() == 1) {
      const bool keeps_rule = is_finite_[node.inputs[0]] || clamping.min == target.min;
      return keeps_rule ? quantized(node.inputs[0], clamping, moves) : Var();
    }
    const std::optional<QuantizedValue> first = dequantized_from(graph_, uses_, node.inputs[0]);
    if (!first) return {};
    builder_.set_name(node.name);
    if (node.inputs.size() == 1) return look_up(*first, &node.op, target);

    const bool is_binary = core.fn == Fn::kAdd || core.fn == Fn::kSub || core.fn == Fn::kMul;
    const Term& left = expr.terms[core.args[0]];
    const Term& right = expr.terms[core.args[1]];
    if (!is_binary || node.inputs.size() != 2 || left.fn != Fn::kInput || right.fn != Fn::kInput ||
        left == right) {
      return {};
    }
    const std::optional<QuantizedValue> a =
        dequantized_from(graph_, uses_, node.inputs[left.args[0]]);
    const std::optional<QuantizedValue> b =
        dequantized_from(graph_, uses_, node.inputs[right.args[0]]);
    const std::optional<op::QuantizedBinary> binary =
        a && b ? quantized_binary(core.fn, a->params, b->params, clamping) : std::nullopt;
    return binary ? add(node, *binary, {vars_[a->id], vars_[b->id]}) : Var();
  }

  /// A table that changes none of the values that can occur is left out.
  Var look_up(const QuantizedValue& source, const Op* map, const Quantization& target) {
    const Tensor table = table_of(source.params, map, target);
    const Quantization earlier = last_quantization(source.id);
    for (int value = earlier.min; value <= earlier.max; ++value) {
      if (table.values<int8_t>()[value - INT8_MIN] == value) continue;
      return builder_.add(op::LookupTable{}, {vars_[source.id], builder_.constant(table)});
    }
    return vars_[source.id];
  }

  /// The Quantize that bounds an int8 tensor's values; the whole range if there is none.
  Quantization last_quantization(ValueId id) const {
    const Node* node = producer_of(graph_, uses_, id);
    while (node != nullptr && picks_elements(*node) && !node->is<op::Concat>()) {
      node = producer_of(graph_, uses_, node->inputs[0]);
    }
    return node != nullptr ? standard_quantization(graph_, *node).value_or(Quantization())
                           : Quantization();
  }

  Vars operands(const Node& node) const {
    Vars in;
    for (const ValueId id : node.inputs) in.push_back(id == kNone ? Var() : vars_[id]);
    return in;
  }

  Var add(const Node& replaced, Op op, const Vars& in) {
    builder_.set_name(replaced.name);
    return builder_.add_multi(std::move(op), in)[0];
  }

  const Graph& graph_;
  Uses uses_;
  std::vector<bool> is_finite_;
  Builder& builder_;
  Vars vars_;         ///< for each value that a node has read so far
  std::string name_;  ///< of the Quantize in hand
};

}  // namespace

void fuse_quantize(Graph& graph) {
  Builder b;
  rewrite(graph, b, QuantizeFusion(graph, b));
}

}  // namespace skiff::passes
