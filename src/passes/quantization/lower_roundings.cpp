// Works back from each Quantize, and makes integers of as much as it can of what leads to it:
//
//   a product with a float32 result    gets an int8 one
//   a clamp                            becomes the bounds of that result
//   a function of one int8 tensor      becomes a LookupTable
//   a sum or a product of two          becomes a QuantizedBinary
//   an average or a linear Resize      gets `integers`
//   what only picks elements           picks them after they are rounded
//
// No rounding is added or dropped: each result is rounded once, where the file rounds it.
//
// A NaN gets the lowest level. So a rounding takes in a lower bound that raises that level, or
// moves above a maximum, only where no NaN can arrive.
#include <cmath>

#include "ir/geometry.h"
#include "passes/passes.h"
#include "passes/quantization/finite_values.h"
#include "passes/quantization/quantized.h"
#include "reference/evaluate.h"

namespace skiff::passes {
namespace {

/// How many nodes a rounding may move past.
constexpr int kMaxMoves = 32;

/// The term that an expression clamps last, with `rounding` narrowed to do that clamping itself.
uint8_t strip_clamps(const Expr& expr, Rounding& rounding) {
  auto top = static_cast<uint8_t>(expr.terms.size() - 1);
  while (expr.terms[top].fn == Fn::kMin || expr.terms[top].fn == Fn::kMax) {
    const Term& term = expr.terms[top];
    const int side = expr.terms[term.args[1]].fn == Fn::kConstant ? 1 : 0;
    const Term& bound = expr.terms[term.args[side]];
    if (bound.fn != Fn::kConstant || std::isnan(bound.value)) break;
    const int8_t level = rounding(static_cast<float>(bound.value));
    (term.fn == Fn::kMin ? rounding.max : rounding.min) = level;
    top = term.args[1 - side];
  }
  return top;
}

/// Nothing where an operand's step is so much larger than the result's that 16 bits are too few.
std::optional<op::QuantizedBinary> combination(Fn fn, QuantParams a, QuantParams b,
                                               const Rounding& rounding) {
  constexpr int kLeastBits = 10;
  op::QuantizedBinary binary{.zeros = {a.zero, b.zero}, .bounds = rounding.bounds()};
  const double step = rounding.steps.step;
  if (fn == Fn::kMul) {
    binary.kind = op::QuantizedBinary::Kind::kMul;
    binary.scale = FixedPointMultiplier::of(a.step / step * b.step);
    return binary;
  }
  const double room = INT16_MAX * step / std::max(a.step, b.step);
  const int bits = std::min(std::ilogb(room), FixedPointMultiplier::kMaxShift);
  if (bits < kLeastBits) return std::nullopt;
  const auto weight = [&](double own) { return std::lround(std::ldexp(own / step, bits)); };
  binary.weights = {static_cast<int16_t>(weight(a.step)),
                     static_cast<int16_t>(weight(fn == Fn::kSub ? -b.step : b.step))};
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

/// `map`, if any, and then the rounding, for each of the 256 levels, by the reference kernels.
Tensor table_of(QuantParams input, const Op* map, const Rounding& rounding) {
  std::array<int8_t, op::LookupTable::kEntries> bounds{};
  std::array<float, op::LookupTable::kEntries> reals{};
  for (int i = 0; i < op::LookupTable::kEntries; ++i) {
    reals[i] = static_cast<float>(i + INT8_MIN - input.zero) * input.step;
  }
  Tensor values = Tensor::copy_of({op::LookupTable::kEntries}, reals);
  if (map != nullptr) values = reference::evaluate(*map, std::array{values})[0];
  const auto mapped = values.values<float>();
  std::transform(mapped.begin(), mapped.end(), bounds.begin(), rounding);
  return Tensor::copy_of({op::LookupTable::kEntries}, bounds);
}

class RoundingLowering {
 public:
  RoundingLowering(const Graph& graph, Builder& builder)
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
    const std::optional<Rounding> rounding = standard_rounding(graph_, node);
    if (!rounding) return std::nullopt;
    name_ = node.name;
    return Vars{rounded(node.inputs[0], *rounding, 0)};
  }

 private:
  /// A tensor's levels. The node that makes it is replaced only if nothing else reads it.
  Var rounded(ValueId id, const Rounding& rounding, int moves) {
    const Node* node = producer_of(graph_, uses_, id);
    const bool replaceable = node != nullptr && uses_.count[id] == 1 && moves < kMaxMoves;
    if (const Var result = replaceable ? replace(*node, rounding, moves + 1) : Var()) return result;
    builder_.set_name(name_);
    if (const std::optional<Source> source = source_of(id)) {
      return look_up(*source, nullptr, rounding);
    }
    return quantize(vars_[id], rounding);
  }

  Var replace(const Node& node, const Rounding& rounding, int moves) {
    if (node.is<op::Map>()) return of_map(node, rounding, moves);
    if (node.is<op::Dequantize>()) return of_round_trip(node, rounding, moves);
    if (const IntegerMath* math = integers_of(node.op)) return of_product(node, *math, rounding);
    if (is_image_average(graph_, node)) return of_average(node, rounding);
    // These two may pick only a few of the elements.
    if (node.is<op::Slice>() || node.is<op::Gather>()) return {};
    const std::optional<float> padding = pads_with(graph_, node);
    if (!picks_elements(node) && !padding) return {};
    if (node.is<op::Pool>() && !is_finite_[node.inputs[0]]) return {};
    Vars in = operands(node);
    for (size_t slot = 0; slot < picked_operands(node); ++slot) {
      in[slot] = rounded(node.inputs[slot], rounding, moves);
    }
    if (padding) in[2] = builder_.scalar(rounding(*padding), DType::kInt8);
    return add(node, node.op, in);
  }

  Var of_product(const Node& node, IntegerMath math, const Rounding& rounding) {
    if (math.result != DType::kFloat32 || !epilogue_of(node.op)->empty()) return {};
    for (float& factor : math.factors) factor = rounding.factor_from(factor);
    math.result = DType::kInt8;
    math.bounds = rounding.bounds();
    return add(node, with_integers(node.op, std::move(math)), operands(node));
  }

  Var of_average(const Node& node, const Rounding& rounding) {
    const std::optional<Source> x = source_of(node.inputs[0]);
    if (!x) return {};
    const Op average =
        with_integers(node.op, IntegerMath{.zero = x->steps.zero,
                                           .factors = {rounding.factor_from(x->steps.step)},
                                           .bounds = rounding.bounds()});
    Vars in = operands(node);
    in[0] = vars_[x->bytes];
    return past_integer_limits(average, in) ? Var() : add(node, average, in);
  }

  /// Rounding again to the same steps can only clamp, which the first rounding can do as well.
  Var of_round_trip(const Node& node, const Rounding& rounding, int moves) {
    const Node* first = producer_of(graph_, uses_, node.inputs[0]);
    std::optional<Rounding> both = first ? standard_rounding(graph_, *first) : std::nullopt;
    if (!both || uses_.count[node.inputs[0]] != 1 || both->steps != rounding.steps ||
        standard_steps(graph_, node) != rounding.steps) {
      return {};
    }
    both->min = std::clamp(both->min, rounding.min, rounding.max);
    both->max = std::clamp(both->max, rounding.min, rounding.max);
    return rounded(first->inputs[0], *both, moves);
  }

  Var of_map(const Node& node, const Rounding& rounding, int moves) {
    const Expr& expr = node.as<op::Map>()->expr;
    Rounding clamping = rounding;
    const Term& core = expr.terms[strip_clamps(expr, clamping)];
    if (core.fn == Fn::kInput && node.inputs.size() == 1) {
      const bool keeps_rule = is_finite_[node.inputs[0]] || clamping.min == rounding.min;
      return keeps_rule ? rounded(node.inputs[0], clamping, moves) : Var();
    }
    const std::optional<Source> first = source_of(node.inputs[0]);
    if (!first) return {};
    builder_.set_name(node.name);
    if (node.inputs.size() == 1) return look_up(*first, &node.op, rounding);

    const bool combines = core.fn == Fn::kAdd || core.fn == Fn::kSub || core.fn == Fn::kMul;
    const Term& left = expr.terms[core.args[0]];
    const Term& right = expr.terms[core.args[1]];
    if (!combines || node.inputs.size() != 2 || left.fn != Fn::kInput || right.fn != Fn::kInput ||
        left == right) {
      return {};
    }
    const std::optional<Source> a = source_of(node.inputs[left.args[0]]);
    const std::optional<Source> b = source_of(node.inputs[right.args[0]]);
    const std::optional<op::QuantizedBinary> binary =
        a && b ? combination(core.fn, a->steps, b->steps, clamping) : std::nullopt;
    return binary ? add(node, *binary, {vars_[a->bytes], vars_[b->bytes]}) : Var();
  }

  /// What a float tensor was dequantised from.
  struct Source {
    ValueId bytes;
    QuantParams steps;
  };

  std::optional<Source> source_of(ValueId id) const {
    const Node* node = producer_of(graph_, uses_, id);
    const std::optional<QuantParams> steps = node ? standard_steps(graph_, *node) : std::nullopt;
    if (!steps || !node->is<op::Dequantize>()) return std::nullopt;
    return Source{node->inputs[0], *steps};
  }

  /// A table that changes none of the levels that can occur is left out.
  Var look_up(const Source& source, const Op* map, const Rounding& rounding) {
    const Tensor table = table_of(source.steps, map, rounding);
    const Rounding earlier = last_rounding(source.bytes);
    for (int level = earlier.min; level <= earlier.max; ++level) {
      if (table.values<int8_t>()[level - INT8_MIN] == level) continue;
      return builder_.add(op::LookupTable{}, {vars_[source.bytes], builder_.constant(table)});
    }
    return vars_[source.bytes];
  }

  /// The Quantize that bounds an int8 tensor's levels; the whole range if there is none.
  Rounding last_rounding(ValueId id) const {
    const Node* node = producer_of(graph_, uses_, id);
    while (node != nullptr && picks_elements(*node) && !node->is<op::Concat>()) {
      node = producer_of(graph_, uses_, node->inputs[0]);
    }
    return node != nullptr ? standard_rounding(graph_, *node).value_or(Rounding()) : Rounding();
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

void lower_roundings(Graph& graph) {
  Builder b;
  rewrite(graph, b, RoundingLowering(graph, b));
}

}  // namespace skiff::passes
