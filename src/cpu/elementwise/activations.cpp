#include "cpu/elementwise/activations.h"

#include <cmath>
#include <limits>
#include <numbers>

namespace skiff::cpu {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A term that applies a function to one other term and a constant.
struct WithConstant {
  uint8_t term;
  double constant;
  bool constant_first;
};

std::optional<WithConstant> with_constant(const Expr& expr, uint8_t index, Fn fn) {
  const Term& term = expr.terms[index];
  if (term.fn != fn || term.dtype != DType::kFloat32) return std::nullopt;
  for (const int side : {1, 0}) {
    const Term& argument = expr.terms[term.args[side]];
    if (argument.fn == Fn::kConstant && !std::isnan(argument.value)) {
      return WithConstant{term.args[1 - side], argument.value, side == 0};
    }
  }
  return std::nullopt;
}

/// A term that multiplies or divides by a constant of ordinary size, as a multiplication.
std::optional<WithConstant> scaling(const Expr& expr, uint8_t index) {
  auto found = with_constant(expr, index, Fn::kMul);
  if (const auto division = with_constant(expr, index, Fn::kDiv)) {
    if (!division->constant_first) found = {division->term, 1 / division->constant, false};
  }
  const bool ordinary =
      found && std::abs(found->constant) > 1e-4 && std::abs(found->constant) < 1e4;
  return ordinary ? found : std::nullopt;
}

/// term * scale + offset
struct Affine {
  uint8_t term;
  double scale = 1;
  double offset = 0;
};

/// Looks through constant factors and small constant addends, but not past the term `stop`.
Affine affine(const Expr& expr, uint8_t index, int stop = -1) {
  Affine found{index};
  while (found.term != stop) {
    const auto sum = with_constant(expr, found.term, Fn::kAdd);
    if (const auto product = scaling(expr, found.term)) {
      found = {product->term, found.scale * product->constant, found.offset};
    } else if (sum && std::abs(found.scale * sum->constant) <= 8) {
      found = {sum->term, found.scale, found.offset + found.scale * sum->constant};
    } else {
      break;
    }
  }
  return found;
}

struct Clamped {
  uint8_t term;
  double low = -kInfinity;
  double high = kInfinity;
};

/// min(max(term, low), high), or a part of it, or the other way round where that is the same.
Clamped clamped(const Expr& expr, uint8_t index) {
  Clamped found{index};
  for (int round = 0; round < 2; ++round) {
    const auto low = with_constant(expr, found.term, Fn::kMax);
    const auto high = with_constant(expr, found.term, Fn::kMin);
    if (low && found.low == -kInfinity) {
      found = {low->term, low->constant, found.high};
    } else if (high && found.high == kInfinity && high->constant >= found.low) {
      found = {high->term, found.low, high->constant};
    }
  }
  return found;
}

/// The x of select(is_nan(x), value, x), as a Quantize in floats has under its clamp.
std::optional<uint8_t> with_nan_as(const Expr& expr, uint8_t index, double value) {
  const Term& term = expr.terms[index];
  const auto [condition, stand_in, x] = term.args;
  const bool matches = term.fn == Fn::kSelect && expr.terms[condition].fn == Fn::kIsNan &&
                       expr.terms[condition].args[0] == x &&
                       expr.terms[stand_in].fn == Fn::kConstant &&
                       expr.terms[stand_in].value == value;
  return matches ? std::optional(x) : std::nullopt;
}

uint8_t without_scalings(const Expr& expr, uint8_t index, double& constant) {
  while (const auto product = scaling(expr, index)) {
    constant *= product->constant;
    index = product->term;
  }
  return index;
}

Activation constants(Activation::Kind kind, const Clamped& clamp, const Affine& inner,
                     double factor) {
  return {kind, static_cast<float>(clamp.low * factor), static_cast<float>(clamp.high * factor),
          static_cast<float>(inner.scale * factor), static_cast<float>(inner.offset * factor)};
}

bool is_near(double value, double wanted) { return std::abs(value / wanted - 1) < 1e-6; }

/// constant * x * gate(x)
std::optional<FoundActivation> find_gated(const Expr& expr, double constant, uint8_t x,
                                          uint8_t gate) {
  gate = without_scalings(expr, gate, constant);
  const Clamped clamp = clamped(expr, gate);
  if (clamp.term != gate) {
    const Affine inner = affine(expr, clamp.term, x);
    if (inner.term != x || constant <= 0) return std::nullopt;
    return {{Opcode::kHardSwish, x, constants(Activation::kHardSwish, clamp, inner, constant)}};
  }
  const Affine outer = affine(expr, gate);
  const Term& function = expr.terms[outer.term];
  if (function.fn != Fn::kSigmoid && function.fn != Fn::kErf) return std::nullopt;
  const Affine inner = affine(expr, function.args[0], x);
  if (inner.term != x || inner.offset != 0) return std::nullopt;
  if (function.fn == Fn::kSigmoid && constant * outer.scale == 1 && outer.offset == 0) {
    return {{Opcode::kSwish, x, {.scale = static_cast<float>(inner.scale)}}};
  }
  if (function.fn == Fn::kErf && is_near(constant * outer.scale, 0.5) &&
      is_near(constant * outer.offset, 0.5) && is_near(inner.scale, 1 / std::numbers::sqrt2)) {
    return {{Opcode::kGelu, x, {}}};
  }
  return std::nullopt;
}

}  // namespace

std::optional<FoundActivation> find_activation(const Expr& expr, uint8_t term) {
  if (expr.terms[term].dtype != DType::kFloat32) return std::nullopt;
  double constant = 1;
  const uint8_t core = without_scalings(expr, term, constant);

  const Clamped clamp = clamped(expr, core);
  if (clamp.term != core && constant > 0) {
    const Affine inner = affine(expr, clamp.term);
    // Folding constants changes the last bit, so it is left to gates: they end at 0 and 1.
    if (inner.offset != 0 && clamp.low == 0 && is_near(clamp.high * constant, 1)) {
      return {{Opcode::kHardSigmoid, inner.term, constants({}, clamp, inner, constant)}};
    }
    if (core != term) return std::nullopt;
    if (const auto x = with_nan_as(expr, clamp.term, clamp.low)) {
      return {{Opcode::kSaturate, *x, constants({}, clamp, {}, 1)}};
    }
    return {{Opcode::kClamp, clamp.term, constants(Activation::kClamp, clamp, {}, 1)}};
  }

  const Term& product = expr.terms[core];
  if (product.fn != Fn::kMul) return std::nullopt;
  for (const int side : {0, 1}) {
    const uint8_t gate = product.args[1 - side];
    if (const auto found = find_gated(expr, constant, product.args[side], gate)) return found;
    double all = constant;
    const uint8_t x = without_scalings(expr, product.args[side], all);
    if (const auto found = find_gated(expr, all, x, gate)) return found;
  }
  return std::nullopt;
}

std::optional<uint8_t> find_leaky_slope(const Expr& expr, const Term& term) {
  if (term.fn != Fn::kSelect || term.dtype != DType::kFloat32) return std::nullopt;
  const uint8_t x = term.args[2];
  const Term& test = expr.terms[term.args[0]];
  const Term& bound = expr.terms[test.args[1]];
  const Term& product = expr.terms[term.args[1]];
  const bool matches = test.fn == Fn::kLess && test.args[0] == x && bound.fn == Fn::kConstant &&
                       bound.value == 0 && product.fn == Fn::kMul && product.args[0] == x;
  return matches ? std::optional(product.args[1]) : std::nullopt;
}

}  // namespace skiff::cpu
