// Activations, arithmetic, comparisons and conversions.
#include <cmath>
#include "base/convert.h"
#include "builder/activations.h"
#include "formats/tflite/lower/families.h"
#include "formats/tflite/quantization.h"

namespace skiff::tflite {
namespace {

template <Fn kFn>
Var unary(Var x) {
  return apply(kFn, x);
}

template <Fn kFn>
Var binary(Var a, Var b) {
  return apply(kFn, a, b);
}

template <Fn kFn>
Var swapped(Var a, Var b) {
  return apply(kFn, b, a);
}

/// 0 activation
template <Fn kFn>
Item arithmetic(const Call& call) {
  const Aligned both({call.item(0), call.item(1)});
  return {activated(apply(kFn, both.vars[0], both.vars[1]), call.choice(0)), both.order};
}

Var floor_divide(Var a, Var b) {
  return is_float(a.dtype()) ? apply(Fn::kFloor, a / b) : (a - apply(Fn::kMod, a, b)) / b;
}

Var reciprocal_root(Var x) { return 1 / apply(Fn::kSqrt, x); }

Var squared_difference(Var a, Var b) {
  const Var difference = a - b;
  return difference * difference;
}

Item add_all(const Call& call) {
  const Aligned all(call.items);
  Var sum = all.vars.empty() ? call[0] : all.vars[0];
  for (size_t i = 1; i < all.vars.size(); ++i) sum = sum + all.vars[i];
  return {sum, all.order};
}

Item prelu(const Call& call) {
  const Aligned both({call.item(0), {call.plain(1)}});
  return {leaky_relu(both.vars[0], both.vars[1]), both.order};
}

Item choose(const Call& call) {
  const Aligned all({call.item(0), call.item(1), call.item(2)});
  return {select(all.vars[0], all.vars[1], all.vars[2]), all.order};
}

/// A list of conditions chooses among whole rows.
Item choose_rows(const Call& call) {
  if (call.item(0).rank() != 1 || call.item(1).rank() <= 1) return choose(call);
  return {select(along_axis(call[0], call[1], 0), call[1], call[2])};
}

/// A cast sees a quantised tensor's levels.
Item convert_type(const Call& call) {
  const Item& x = call.item(0);
  return x.with(cast(to_levels(x.var, call.input(0)), call.output().dtype()));
}

Item reinterpret_bits(const Call& call) {
  const DType from = call.input(0).dtype();
  const DType to = call.output().dtype();
  if (from != to && (is_float(from) || is_float(to) || size_of(from) != size_of(to))) {
    unsupported("from {} to {} is not supported, only between integers of one size", from, to);
  }
  return convert_type(call);
}

Item dequantize_tensor(const Call& call) {
  Item x = call.item(0);
  const DType dtype = call.output().dtype();
  if (x.var.dtype() == dtype) return x;
  if (!is_float(x.var.dtype())) {
    require(!call.input(0).quantization.scales.empty(), "its input has no scale");
    return {call.builder().add_multi(op::Dequantize{}, with_parameters(call[0], call.input(0)))[0]};
  }
  const Tensor known = x.var.constant();
  x.var = known ? call.builder().constant(convert(known, dtype)) : cast(x.var, dtype);
  x.levels.clear();
  if (x.transposes) x.transposes = std::make_shared<Item::Transposes>();
  return x;
}

Item quantize_tensor(const Call& call) {
  const TensorDef& result = call.output();
  require(!result.quantization.scales.empty(), "its output has no scale");
  const Item x = result.quantization.scales.size() > 1 ? Item{call[0]} : call.item(0);
  if (result.is_quantized()) return x.with(to_levels(x.var, result, true));
  const QuantizationDef& wide = result.quantization;
  return x.with(cast(apply(Fn::kRound, x.var / wide.scales[0]), result.dtype()) +
                static_cast<double>(wide.zero_points[0]));
}

/// 0 min, 1 max, 2 bits. The range is moved so that zero is a level.
Item fake_quantize(const Call& call) {
  const int64_t bits = call.integer(2);
  require(bits >= 2 && bits <= 16 && call.number(0) < call.number(1),
          "its range or its bits are invalid");
  const auto highest = static_cast<float>((1 << bits) - 1);
  const float lowest = call.flag(3) ? 1 : 0;
  const float scale = (call.number(1) - call.number(0)) / (highest - lowest);
  const float zero = std::round(std::clamp(lowest - call.number(0) / scale, lowest, highest));
  const float low = (lowest - zero) * scale;
  const Var clamped = clamp(call.item(0).var, low, (highest - zero) * scale);
  return call.item(0).with(apply(Fn::kFloor, (clamped - low) / scale + 0.5) * scale + low);
}

/// 0 boundaries
Var bucketize(const Call& call) {
  const auto boundaries = call.op.options.numbers<std::vector<float>, float>(0);
  const Var edges = call.builder().constant(Tensor::copy_of({std::ssize(boundaries)}, boundaries));
  const DType wide =
      call.item(0).var.dtype() == DType::kFloat32 ? DType::kFloat32 : DType::kFloat64;
  const Var passed = less_equal(cast(edges, wide), unsqueeze(cast(call[0], wide), {-1}));
  return reduce(op::Reduce::Kind::kSum, cast(passed, DType::kInt32), {-1}, false);
}

constexpr OperatorImporter kElementwiseImporters[] = {
    {"ABS", unary<Fn::kAbs>},
    {"ADD", arithmetic<Fn::kAdd>, kAnyOrder},
    {"ADD_N", add_all, kAnyOrder},
    {"ATAN2", binary<Fn::kAtan2>},
    {"BITCAST", reinterpret_bits, kAnyOrder},
    {"BITWISE_XOR", binary<Fn::kXor>},
    {"BUCKETIZE", bucketize},
    {"CAST", convert_type, kAnyOrder},
    {"CEIL", unary<Fn::kCeil>},
    {"COS", unary<Fn::kCos>},
    {"DENSIFY", [](const Call& n) { return n.item(0); }, kCopies},
    {"DEQUANTIZE", dequantize_tensor, kAnyOrder},
    {"DIV", arithmetic<Fn::kDiv>, kAnyOrder},
    {"ELU", [](Var x) { return elu(x, 1); }},
    {"EQUAL", binary<Fn::kEqual>},
    {"EXP", unary<Fn::kExp>},
    {"FAKE_QUANT", fake_quantize, kAnyOrder},
    {"FLOOR", unary<Fn::kFloor>},
    {"FLOOR_DIV", floor_divide},
    {"FLOOR_MOD", binary<Fn::kMod>},
    {"GELU",
     [](const Call& n) { return n.item(0).with((n.flag(0) ? gelu_tanh : gelu)(n.item(0).var)); },
     kAnyOrder},
    {"GREATER", swapped<Fn::kLess>},
    {"GREATER_EQUAL", swapped<Fn::kLessEqual>},
    {"HARD_SWISH", hard_swish},
    {"LEAKY_RELU",
     [](const Call& n) { return n.item(0).with(leaky_relu(n.item(0).var, n.number(0))); },
     kAnyOrder},
    {"LESS", binary<Fn::kLess>},
    {"LESS_EQUAL", binary<Fn::kLessEqual>},
    {"LOG", unary<Fn::kLog>},
    {"LOGICAL_AND", binary<Fn::kAnd>},
    {"LOGICAL_NOT", unary<Fn::kNot>},
    {"LOGICAL_OR", binary<Fn::kOr>},
    {"LOGISTIC", unary<Fn::kSigmoid>},
    {"MAXIMUM", binary<Fn::kMax>},
    {"MINIMUM", binary<Fn::kMin>},
    {"MUL", arithmetic<Fn::kMul>, kAnyOrder},
    {"NEG", unary<Fn::kNeg>},
    {"NOT_EQUAL", [](Var a, Var b) { return apply(Fn::kNot, equal(a, b)); }},
    {"POW", binary<Fn::kPow>},
    {"PRELU", prelu, kAnyOrder},
    {"QUANTIZE", quantize_tensor, kAnyOrder},
    {"RELU", relu},
    {"RELU6", [](Var x) { return clamp(x, 0, 6); }},
    {"RELU_0_TO_1", [](Var x) { return clamp(x, 0, 1); }},
    {"RELU_N1_TO_1", [](Var x) { return clamp(x, -1, 1); }},
    {"RIGHT_SHIFT", binary<Fn::kShiftRight>},
    {"ROUND", unary<Fn::kRound>},
    {"RSQRT", reciprocal_root},
    {"SELECT", choose_rows},
    {"SELECT_V2", choose, kAnyOrder},
    {"SIGN", unary<Fn::kSign>},
    {"SIN", unary<Fn::kSin>},
    {"SQRT", unary<Fn::kSqrt>},
    {"SQUARE", [](Var x) { return x * x; }},
    {"SQUARED_DIFFERENCE", squared_difference},
    {"STABLEHLO_ADD", binary<Fn::kAdd>},
    {"STABLEHLO_AND", binary<Fn::kAnd>},
    {"STABLEHLO_MAXIMUM", binary<Fn::kMax>},
    {"STABLEHLO_MINIMUM", binary<Fn::kMin>},
    {"STABLEHLO_MULTIPLY", binary<Fn::kMul>},
    {"STABLEHLO_SHIFT_LEFT", binary<Fn::kShiftLeft>},
    {"SUB", arithmetic<Fn::kSub>, kAnyOrder},
    {"TANH", unary<Fn::kTanh>},
    {"ZEROS_LIKE", [](Var x) { return filled(x.builder(), shape_of(x), 0, x.dtype()); }},
};

}  // namespace

OperatorImporters elementwise_importers() { return kElementwiseImporters; }

}  // namespace skiff::tflite
