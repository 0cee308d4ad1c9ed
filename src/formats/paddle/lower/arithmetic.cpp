// Element-wise arithmetic, comparisons and logic.
#include <cmath>
#include <limits>
#include <numbers>

#include "formats/paddle/lower/families.h"

namespace skiff::paddle {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Paddle 3 computes these functions of integers in float32.
Var as_float(Var x) { return is_float(x.dtype()) ? x : cast(x, DType::kFloat32); }
Var as_bool(Var x) { return cast(x, DType::kBool); }
Var negation(Var x) { return apply(Fn::kNot, x); }

template <Fn kFn>
Var unary(const Call& c) {
  return apply(kFn, c.x());
}

template <Fn kFn>
Var of_floats(const Call& c) {
  return apply(kFn, as_float(c.x()));
}

template <Fn kFn>
Var to_whole(const Call& c) {
  return is_float(c.x().dtype()) ? apply(kFn, c.x()) : c.x();
}

Var truncated(Var x) { return select(less(x, 0), apply(Fn::kCeil, x), apply(Fn::kFloor, x)); }

/// A half goes to the even number since Paddle 3.1, and away from zero before.
Var nearest_whole(const Call& c, Var x) {
  if (c.program().version >= release(3, 1)) return apply(Fn::kRound, x);
  const Var whole = truncated(x);
  return select(less_equal(0.5, magnitude(x - whole)), whole + apply(Fn::kSign, x), whole);
}

Var round_to_decimals(const Call& c) {
  const double decimals = c.number("decimals", 0);
  const Var x = c.x();
  if (!is_float(x.dtype())) return x;
  if (decimals == 0) return nearest_whole(c, x);
  const double unit = std::pow(10, std::abs(decimals));
  return decimals > 0 ? nearest_whole(c, x * unit) / unit : nearest_whole(c, x / unit) * unit;
}

Var sign_of(const Call& c) {
  const Var sign = apply(Fn::kSign, c.x());
  return is_float(sign.dtype()) ? select(is_nan(c.x()), c.x(), sign) : sign;
}

// Dividing by the rounded argument's own logarithm cancels the error of the rounding, which would
// otherwise be all that is left of a small x.
Var log_of_one_plus(const Call& c) {
  const Var x = as_float(c.x());
  const Var sum = x + 1;
  const Var plain = apply(Fn::kLog, sum);
  return select(less(magnitude(x), 0.5), select(equal(sum, 1), x, plain * x / (sum - 1)), plain);
}

Var exp_minus_one(const Call& c) {
  const Var x = as_float(c.x());
  return select(less(magnitude(x), 1), apply(Fn::kSinh, x * 0.5) * exponential(x * 0.5) * 2,
                exponential(x) - 1);
}

DType common_type(DType a, DType b) {
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  return size_of(b) > size_of(a) || a == DType::kBool ? b : a;
}

/// X and Y, of one type. Unless `axis` is -1, the one of lower rank starts at that axis.
std::pair<Var, Var> operands(const Call& c) {
  const DType dtype = common_type(c.x().dtype(), c.input("Y").dtype());
  Var x = cast(c.x(), dtype);
  Var y = cast(c.input("Y"), dtype);
  int64_t axis = c.integer("axis", -1);
  if (axis == -1 || (x.ranked() && y.ranked() && x.rank() == y.rank())) return {x, y};
  const bool y_leads = x.ranked() && y.ranked() && x.rank() < y.rank();
  const Var leader = y_leads ? y : x;
  Var& follower = y_leads ? x : y;
  if (axis < 0) axis += leader.rank() - follower.rank() + 1;
  // Paddle 1 let trailing axes of size 1 hang over the end.
  while (leader.ranked() && follower.ranked() && follower.rank() > 0 &&
         follower.rank() > leader.rank() - axis) {
    follower = squeeze(follower, {-1});
  }
  follower = along_axis(follower, leader, axis);
  return {x, y};
}

template <Fn kFn>
Var binary(const Call& c) {
  const auto [x, y] = operands(c);
  return apply(kFn, x, y);
}

template <Fn kFn>
Var swapped(const Call& c) {
  const auto [x, y] = operands(c);
  return apply(kFn, y, x);
}

template <Fn kFn>
Var logical(const Call& c) {
  return apply(kFn, as_bool(c.x()), as_bool(c.input("Y")));
}

template <Fn kFn>
Var ignoring_nan(const Call& c) {
  const auto [x, y] = operands(c);
  return select(is_nan(x), y, select(is_nan(y), x, apply(kFn, x, y)));
}

Var floor_divide(const Call& c) {
  const auto [x, y] = operands(c);
  // Before Paddle 2.6 it rounded towards zero, despite its name.
  if (c.program().version < release(2, 6)) return is_float(x.dtype()) ? truncated(x / y) : x / y;
  const Var quotient = (x - apply(Fn::kMod, x, y)) / y;
  return is_float(x.dtype()) ? apply(Fn::kRound, quotient) : quotient;
}

/// It has the divisor's sign since Paddle 2, and the dividend's before.
Var modulo(const Call& c) {
  return c.program().version < release(2, 0) ? binary<Fn::kRem>(c) : binary<Fn::kMod>(c);
}

Var heaviside(const Call& c) {
  const auto [x, y] = operands(c);
  return select(equal(x, 0), y, cast(less(0, x), x.dtype()));
}

bool holds(Var number, double value) {
  const Tensor known = cast(number, DType::kFloat64).constant();
  return known && known.values<double>()[0] == value;
}

Var scale(const Call& c) {
  Var x = c.x();
  const Var factor = c.scalar("scale", 1, x.dtype());
  const Var bias = c.scalar("bias", 0, x.dtype());
  const bool bias_last = c.flag("bias_after_scale", true);
  if (!bias_last && !holds(bias, 0)) x = x + bias;
  if (!holds(factor, 1)) x = x * factor;
  return bias_last && !holds(bias, 0) ? x + bias : x;
}

Var clip(const Call& c) {
  const DType dtype = c.x().dtype();
  // An open side is stored as the largest float, which an integer type cannot hold.
  const auto bound = [&](std::string_view name, double open) {
    if (is_float(dtype)) return c.scalar(name, open, dtype);
    const double limit = dtype == DType::kInt64 ? 0x1p63 - 0x1p10 : 0x1p31 - 1;
    return cast(clamp(c.scalar(name, open, DType::kFloat64), -limit, limit), dtype);
  };
  return clamp(c.x(), bound("min", -kInfinity), bound("max", kInfinity));
}

Var add_all(const Call& c) {
  Var total;
  for (const Var term : c.inputs("X")) total = total ? total + term : term;
  return total;
}

Var dropout(const Call& c) {
  const Var share = c.scalar("dropout_prob", 0.5, c.x().dtype());
  const std::string mode =
      c.choice("dropout_implementation", "downgrade_in_infer downscale_in_infer upscale_in_train");
  return mode == "upscale_in_train" ? c.x() : c.x() * (1 - share);
}

Var truncating_divide(const Call& c) {
  const Var quotient = c.input("x") / c.input("y");
  return is_float(quotient.dtype()) ? truncated(quotient) : quotient;
}

Var masked_fill(const Call& c) {
  const Var x = c.input("x");
  return select(as_bool(c.input("mask")), cast(c.input("value"), x.dtype()), x);
}

constexpr OperatorImporter kArithmetic[] = {
    {"abs", unary<Fn::kAbs>},
    {"acos", of_floats<Fn::kAcos>},
    {"acosh", of_floats<Fn::kAcosh>},
    {"asin", of_floats<Fn::kAsin>},
    {"asinh", of_floats<Fn::kAsinh>},
    {"atan", of_floats<Fn::kAtan>},
    {"atanh", of_floats<Fn::kAtanh>},
    {"ceil", to_whole<Fn::kCeil>},
    {"cos", of_floats<Fn::kCos>},
    {"cosh", of_floats<Fn::kCosh>},
    {"erf", of_floats<Fn::kErf>},
    {"exp", of_floats<Fn::kExp>},
    {"expm1", exp_minus_one},
    {"floor", to_whole<Fn::kFloor>},
    {"log", of_floats<Fn::kLog>},
    {"log10", [](const Call& c) { return of_floats<Fn::kLog>(c) * std::numbers::log10e; }},
    {"log1p", log_of_one_plus},
    {"log2", [](const Call& c) { return of_floats<Fn::kLog>(c) * std::numbers::log2e; }},
    {"reciprocal", [](const Call& c) { return 1 / as_float(c.x()); }},
    {"rint", [](const Call& c) { return apply(Fn::kRound, as_float(c.input("x"))); }, "out"},
    {"round", round_to_decimals},
    {"rsqrt", [](const Call& c) { return 1 / of_floats<Fn::kSqrt>(c); }},
    {"sign", sign_of},
    {"sin", of_floats<Fn::kSin>},
    {"sinh", of_floats<Fn::kSinh>},
    {"sqrt", of_floats<Fn::kSqrt>},
    {"square", [](const Call& c) { return c.x() * c.x(); }},
    {"tan", of_floats<Fn::kTan>},
    {"tanh", of_floats<Fn::kTanh>},
    {"trunc", [](const Call& c) { return is_float(c.x().dtype()) ? truncated(c.x()) : c.x(); }},

    {"cast", [](const Call& c) { return cast(c.x(), c.dtype("out_dtype", c.x().dtype())); }},
    {"clip", clip},
    {"dropout", dropout},
    {"increment", [](const Call& c) { return c.x() + c.number("step", 1); }},
    {"pow",
     [](const Call& c) { return apply(Fn::kPow, c.x(), c.scalar("factor", 1, c.x().dtype())); }},
    {"scale", scale},

    {"atan2", [](const Call& c) { return apply(Fn::kAtan2, c.input("X1"), c.input("X2")); }},
    {"elementwise_add", binary<Fn::kAdd>},
    {"elementwise_div", binary<Fn::kDiv>},
    {"elementwise_floordiv", floor_divide},
    {"elementwise_fmax", ignoring_nan<Fn::kMax>},
    {"elementwise_fmin", ignoring_nan<Fn::kMin>},
    {"elementwise_heaviside", heaviside},
    {"elementwise_max", binary<Fn::kMax>},
    {"elementwise_min", binary<Fn::kMin>},
    {"elementwise_mod", modulo},
    {"elementwise_mul", binary<Fn::kMul>},
    {"elementwise_pow", binary<Fn::kPow>},
    {"elementwise_sub", binary<Fn::kSub>},
    {"lerp", [](const Call& c) { return c.x() + c.input("Weight") * (c.input("Y") - c.x()); }},
    {"masked_fill", masked_fill, "out"},
    {"sum", add_all},
    {"trunc_divide", truncating_divide, "out"},
    {"where",
     [](const Call& c) { return select(as_bool(c.input("Condition")), c.x(), c.input("Y")); }},

    {"equal", binary<Fn::kEqual>},
    {"greater_equal", swapped<Fn::kLessEqual>},
    {"greater_than", swapped<Fn::kLess>},
    {"isfinite_v2", [](const Call& c) { return less(magnitude(as_float(c.x())), kInfinity); }},
    {"isinf_v2", [](const Call& c) { return equal(magnitude(as_float(c.x())), kInfinity); }},
    {"isnan_v2", [](const Call& c) { return is_nan(c.x()); }},
    {"less_equal", binary<Fn::kLessEqual>},
    {"less_than", binary<Fn::kLess>},
    {"not_equal", [](const Call& c) { return negation(binary<Fn::kEqual>(c)); }},

    {"bitwise_and", binary<Fn::kAnd>},
    {"bitwise_not", unary<Fn::kNot>},
    {"bitwise_or", binary<Fn::kOr>},
    {"bitwise_xor", binary<Fn::kXor>},
    {"logical_and", logical<Fn::kAnd>},
    {"logical_not", [](const Call& c) { return negation(as_bool(c.x())); }},
    {"logical_or", logical<Fn::kOr>},
    {"logical_xor", logical<Fn::kXor>},
};

}  // namespace

OperatorImporters arithmetic_importers() { return kArithmetic; }

}  // namespace skiff::paddle
