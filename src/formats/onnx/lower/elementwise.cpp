// Arithmetic, logic, activations and casts. All of them become Maps.
#include <cmath>
#include <limits>

#include "base/ascii.h"
#include "builder/activations.h"
#include "builder/axes.h"
#include "formats/onnx/lower/block_weights.h"
#include "formats/onnx/lower/families.h"
#include "formats/onnx/narrow/conversions.h"
#include "formats/onnx/tensors.h"

namespace skiff::onnx {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr float kNoDefault = std::numeric_limits<float>::quiet_NaN();

template <Fn kFn>
Var unary(const Call& node) {
  return apply(kFn, node[0]);
}

/// Before opset 7, an attribute said where the second operand meets the first.
Var second(const Call& node) {
  if (node.flag("broadcast") && node.has("axis")) {
    return along_axis(node[1], node[0], node.integer("axis"));
  }
  if (node.opset() < 7) node.ignore("axis");  // the shapes are equal
  return node[1];
}

template <Fn kFn>
Var binary(const Call& node) {
  return apply(kFn, node[0], second(node));
}

/// A constant goes second, as in clamp(), so that back ends meet one form of a bound.
template <Fn kFn>
Var variadic(const Call& node) {
  Var result;
  for (Var input : node.inputs()) {
    if (result && result.constant()) std::swap(result, input);
    result = result ? apply(kFn, result, input) : input;
  }
  return result;
}

Var modulo(const Call& node) {
  if (node.flag("fmod")) return apply(Fn::kRem, node[0], node[1]);
  const Var y = apply(Fn::kMod, node[0], node[1]);
  if (node.opset() < 28 || !is_float(y.dtype())) return y;
  return select(equal(y, 0), apply(Fn::kSign, node[1]) * 0, y);  // with the divisor's sign
}

Var bit_shift(const Call& node) {
  require(node.has("direction"), "attribute 'direction' is missing");
  const bool right = node.choice<bool>("direction", {"LEFT", "RIGHT"});
  return apply(right ? Fn::kShiftRight : Fn::kShiftLeft, node[0], node[1]);
}

Var power(const Call& node) {
  const Var base = node[0];
  const Var exponent = second(node);
  const bool fractional = !is_float(base.dtype()) && is_float(exponent.dtype());
  const DType dtype = fractional ? DType::kFloat64 : base.dtype();
  return cast(apply(Fn::kPow, cast(base, dtype), cast(exponent, dtype)), base.dtype());
}

double largest_finite(DType dtype) {
  switch (dtype) {
    case DType::kFloat16: return 0x1.ffcp15;
    case DType::kBFloat16: return 0x1.fep127;
    case DType::kFloat32: return std::numeric_limits<float>::max();
    default: return std::numeric_limits<double>::max();
  }
}

/// An absent bound is the type's last finite number, so it still clips an infinity.
Var clip(const Call& node) {
  const auto bounded = [&](Var x, Fn fn, size_t slot, std::string_view attribute, double sign) {
    if (const Var bound = node.optional(slot)) return apply(fn, x, as_scalar(bound));
    if (node.has(attribute)) return apply(fn, x, node.number(attribute, 0));
    return is_float(x.dtype()) ? apply(fn, x, sign * largest_finite(x.dtype())) : x;
  };
  return bounded(bounded(node[0], Fn::kMax, 1, "min", -1), Fn::kMin, 2, "max", 1);
}

Var parametric_relu(const Call& node) {
  const bool per_channel = node.opset() < 7 && node[0].rank() > 1 && node[1].rank() == 1;
  return leaky_relu(node[0], per_channel ? along_axis(node[1], node[0], 1) : node[1]);
}

Var selu(const Call& node) {
  const bool is_first = node.opset() < 6;
  return elu(node[0], node.number("alpha", is_first ? 1.6732F : 1.67326319F)) *
         node.number("gamma", is_first ? 1.0507F : 1.05070102F);
}

Var shrink(const Call& node) {
  const Var x = is_float(node[0].dtype()) ? node[0] : cast(node[0], DType::kFloat64);
  const float limit = node.number("lambd", 0.5F);
  const float bias = node.number("bias", 0);
  return cast(select(less(x, -limit), x + bias, select(less(limit, x), x - bias, 0)),
              node[0].dtype());
}

Var is_infinite(const Call& node) {
  // Nothing equals NaN, so it stands for a side that is not looked for.
  constexpr double kNever = std::numeric_limits<double>::quiet_NaN();
  const Var x = widened(node[0]);
  return apply(Fn::kOr, equal(x, node.flag("detect_positive", true) ? kInfinity : kNever),
               equal(x, node.flag("detect_negative", true) ? -kInfinity : kNever));
}

constexpr NamedActivation kActivations[] = {
    {"Affine", 2, 1, 0, [](Var x, float alpha, float beta) { return x * alpha + beta; }},
    {"Clip", 2, 0, 6, [](Var x, float low, float high) { return clamp(x, low, high); }},
    {"Elu", 1, 1, 0, [](Var x, float alpha, float) { return elu(x, alpha); }},
    {"HardSigmoid", 2, 0.2F, 0.5F,
     [](Var x, float alpha, float beta) { return hard_sigmoid(x, alpha, beta); }},
    {"HardSwish", 0, 0, 0, [](Var x, float, float) { return hard_swish(x); }},
    {"LeakyRelu", 1, 0.01F, 0, [](Var x, float alpha, float) { return leaky_relu(x, alpha); }},
    {"ParametricSoftplus", 2, kNoDefault, kNoDefault,
     [](Var x, float alpha, float beta) { return apply(Fn::kSoftplus, x * beta) * alpha; }},
    {"Relu", 0, 0, 0, [](Var x, float, float) { return relu(x); }},
    {"ScaledTanh", 2, kNoDefault, kNoDefault,
     [](Var x, float alpha, float beta) { return apply(Fn::kTanh, x * beta) * alpha; }},
    {"Selu", 2, 1.67326319F, 1.05070102F,
     [](Var x, float alpha, float gamma) { return elu(x, alpha) * gamma; }},
    {"Sigmoid", 0, 0, 0, [](Var x, float, float) { return apply(Fn::kSigmoid, x); }},
    {"Softplus", 0, 0, 0, [](Var x, float, float) { return apply(Fn::kSoftplus, x); }},
    {"Softsign", 0, 0, 0, [](Var x, float, float) { return softsign(x); }},
    {"Tanh", 0, 0, 0, [](Var x, float, float) { return apply(Fn::kTanh, x); }},
    {"ThresholdedRelu", 1, 1, 0,
     [](Var x, float alpha, float) { return thresholded_relu(x, alpha); }},
};

Narrowing narrowing_of(const Call& node) {
  return {node.flag("saturate", true),
          node.choice<Narrowing::Rounding>("round_mode", {"up", "down", "nearest"})};
}

Var cast_to(const Call& node) {
  const Narrowing how = narrowing_of(node);
  const DType dtype = element_type(node.integer("to"));
  if (dtype != DType::kFloat32) return converted(node[0], dtype, how);
  const Var in_floats = node.item(0).in_floats;
  return in_floats ? in_floats : cast_to_float(widened(node[0]));
}

constexpr OperatorImporter kElementwise[] = {
    {"Abs", unary<Fn::kAbs>},
    {"Acos", unary<Fn::kAcos>},
    {"Acosh", unary<Fn::kAcosh>},
    {"Add", binary<Fn::kAdd>},
    {"And", binary<Fn::kAnd>},
    {"Asin", unary<Fn::kAsin>},
    {"Asinh", unary<Fn::kAsinh>},
    {"Atan", unary<Fn::kAtan>},
    {"Atanh", unary<Fn::kAtanh>},
    {"BitCast", [](const Call& n) { return reinterpreted(n[0], element_type(n.integer("to"))); }},
    {"BitShift", bit_shift},
    {"BitwiseAnd", binary<Fn::kAnd>},
    {"BitwiseNot", unary<Fn::kNot>},
    {"BitwiseOr", binary<Fn::kOr>},
    {"BitwiseXor", binary<Fn::kXor>},
    {"Cast", cast_to},
    {"CastLike", [](const Call& n) { return converted(n[0], n[1].dtype(), narrowing_of(n)); }},
    {"Ceil", unary<Fn::kCeil>},
    {"Celu", [](const Call& n) { return celu(n[0], n.number("alpha", 1)); }},
    {"Clip", clip},
    {"Cos", unary<Fn::kCos>},
    {"Cosh", unary<Fn::kCosh>},
    {"Div", binary<Fn::kDiv>},
    {"Elu", [](const Call& n) { return elu(n[0], n.number("alpha", 1)); }},
    {"Equal", binary<Fn::kEqual>},
    {"Erf", unary<Fn::kErf>},
    {"Exp", unary<Fn::kExp>},
    {"Floor", unary<Fn::kFloor>},
    {"Gelu",
     [](const Call& n) {
       return n.choice<bool>("approximate", {"none", "tanh"}) ? gelu_tanh(n[0]) : gelu(n[0]);
     }},
    {"Greater", [](const Call& n) { return less(second(n), n[0]); }},
    {"GreaterOrEqual", [](const Call& n) { return less_equal(n[1], n[0]); }},
    {"HardSigmoid",
     [](const Call& n) {
       return hard_sigmoid(n[0], n.number("alpha", 0.2F), n.number("beta", 0.5F));
     }},
    {"HardSwish", [](const Call& n) { return hard_swish(n[0]); }},
    {"IsInf", is_infinite},
    {"IsNaN", [](const Call& n) { return apply(Fn::kIsNan, widened(n[0])); }},
    {"LeakyRelu", [](const Call& n) { return leaky_relu(n[0], n.number("alpha", 0.01F)); }},
    {"Less", binary<Fn::kLess>},
    {"LessOrEqual", binary<Fn::kLessEqual>},
    {"Log", unary<Fn::kLog>},
    {"Max", variadic<Fn::kMax>},
    {"Mean",
     [](const Call& n) { return variadic<Fn::kAdd>(n) / static_cast<double>(n.input_count()); }},
    {"Min", variadic<Fn::kMin>},
    {"Mish", [](const Call& n) { return mish(n[0]); }},
    {"Mod", modulo},
    {"Mul", binary<Fn::kMul>},
    {"Neg", unary<Fn::kNeg>},
    {"Not", unary<Fn::kNot>},
    {"Or", binary<Fn::kOr>},
    {"PRelu", parametric_relu},
    {"Pow", power},
    {"Reciprocal", [](const Call& n) { return 1 / n[0]; }},
    {"Relu", [](const Call& n) { return relu(n[0]); }},
    {"Round", unary<Fn::kRound>},
    {"Selu", selu},
    {"Shrink", shrink},
    {"Sigmoid", unary<Fn::kSigmoid>},
    {"Sign", unary<Fn::kSign>},
    {"Sin", unary<Fn::kSin>},
    {"Sinh", unary<Fn::kSinh>},
    {"Softplus", unary<Fn::kSoftplus>},
    {"Softsign", [](const Call& n) { return softsign(n[0]); }},
    {"Sqrt", unary<Fn::kSqrt>},
    {"Sub", binary<Fn::kSub>},
    {"Sum", variadic<Fn::kAdd>},
    {"Swish", [](const Call& n) { return swish(n[0], n.number("alpha", 1)); }},
    {"Tan", unary<Fn::kTan>},
    {"Tanh", unary<Fn::kTanh>},
    {"ThresholdedRelu", [](const Call& n) { return thresholded_relu(n[0], n.number("alpha", 1)); }},
    {"Where", [](const Call& n) { return select(n[0], n[1], n[2]); }},
    {"Xor", binary<Fn::kXor>},
};

}  // namespace

Var NamedActivation::apply(Var x, float given_alpha, float given_beta) const {
  require(!std::isnan(given_alpha) && !std::isnan(given_beta), "activation {} needs its parameters",
          name);
  return formula(x, given_alpha, given_beta);
}

const NamedActivation& find_activation(std::string_view name) {
  // Exporters of recurrent layers differ in letter case.
  const std::string wanted = lower_case(std::string(name));
  for (const NamedActivation& activation : kActivations) {
    if (lower_case(std::string(activation.name)) == wanted) return activation;
  }
  unsupported("activation '{}' is not supported", name);
}

OperatorImporters elementwise_importers() { return kElementwise; }

}  // namespace skiff::onnx
