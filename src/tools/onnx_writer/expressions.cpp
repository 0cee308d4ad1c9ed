// An expression becomes an operator for each term. The activations that other engines fuse into a
// convolution get their own names back.
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "tools/onnx_writer/emit.h"

namespace skiff::tools::onnx_writer {
namespace {

/// In the order of Fn, from kNeg. Null where it takes more than a name.
constexpr const char* kOperators[] = {
    "Neg",   "Abs",   "Sign",        "Floor", "Ceil",    "Round",    "Sqrt",  "Exp",   "Log",
    "Sin",   "Cos",   "Tan",         "Asin",  "Acos",    "Atan",     "Sinh",  "Cosh",  "Tanh",
    "Asinh", "Acosh", "Atanh",       "Erf",   "Sigmoid", "Softplus", "Not",   "IsNaN", "Add",
    "Sub",   "Mul",   "Div",         "Mod",   nullptr,   "Pow",      "Min",   "Max",   nullptr,
    "Equal", "Less",  "LessOrEqual", "And",   "Or",      "Xor",      nullptr, nullptr, "Where"};
static_assert(std::size(kOperators) == size_t{1} + int(Fn::kSelect) - int(Fn::kNeg));

/// A term, and the number that it meets in a function of two arguments.
struct WithNumber {
  uint8_t x;
  double number;
};

struct Clamped {
  uint8_t x;
  double low;
  double high;
};

/// clamp(x * slope + offset, 0, 1) * height
struct Gate {
  uint8_t x;
  double slope;
  double offset;
  double height;
};

class Speller {
 public:
  Speller(GraphProto& out, const Expr& expr, const Names& operands)
      : out_(out), terms_(expr.terms), operands_(operands), names_(terms_.size()) {}

  const std::string& name(uint8_t index) {
    if (!names_[index].empty()) return names_[index];
    if (terms_[index].dtype == DType::kFloat32) names_[index] = activation(index);
    if (names_[index].empty()) names_[index] = plain(terms_[index]);
    return names_[index];
  }

 private:
  std::optional<WithNumber> match(uint8_t index, Fn fn) const {
    const Term& term = terms_[index];
    if (term.fn != fn) return std::nullopt;
    const auto [a, b, unused] = term.args;
    if (terms_[b].fn == Fn::kConstant) return WithNumber{a, terms_[b].value};
    const bool commutes = fn == Fn::kAdd || fn == Fn::kMul;
    if (commutes && terms_[a].fn == Fn::kConstant) return WithNumber{b, terms_[a].value};
    return std::nullopt;
  }

  std::optional<Clamped> clamped(uint8_t index) const {
    const auto upper = match(index, Fn::kMin);
    const auto lower = upper ? match(upper->x, Fn::kMax) : std::nullopt;
    if (!lower || !(lower->number <= upper->number)) return std::nullopt;
    return Clamped{lower->x, lower->number, upper->number};
  }

  std::optional<Gate> gate(uint8_t index) const {
    const auto clamp = clamped(index);
    const auto sum = clamp && clamp->low == 0 && clamp->high > 0 && clamp->high < INFINITY
                         ? match(clamp->x, Fn::kAdd)
                         : std::nullopt;
    if (!sum) return std::nullopt;
    const WithNumber product = match(sum->x, Fn::kMul).value_or(WithNumber{sum->x, 1});
    return Gate{product.x, product.number / clamp->high, sum->number / clamp->high, clamp->high};
  }

  /// Exporters write x * hard_sigmoid(x), and x * clamp(x + 3, 0, 6) / 6.
  std::optional<uint8_t> hard_swished(uint8_t index) const {
    WithNumber scaled = match(index, Fn::kMul).value_or(WithNumber{index, 1});
    if (const auto quotient = match(index, Fn::kDiv)) scaled = {quotient->x, 1 / quotient->number};
    const Term& product = terms_[scaled.x];
    const auto is_near = [](double a, double b) { return std::abs(a - b) < 1e-7; };
    for (int side = 0; side < 2 && product.fn == Fn::kMul; ++side) {
      const std::optional<Gate> found = gate(product.args[side]);
      if (found && found->x == product.args[1 - side] && is_near(found->slope, 1.0 / 6) &&
          is_near(found->offset, 0.5) && is_near(found->height * scaled.number, 1)) {
        return found->x;
      }
    }
    return std::nullopt;
  }

  /// select(x < 0, x * slope, x) with one slope.
  std::optional<WithNumber> leaking(uint8_t index) const {
    const Term& term = terms_[index];
    if (term.fn != Fn::kSelect) return std::nullopt;
    const auto test = match(term.args[0], Fn::kLess);
    const auto leak = match(term.args[1], Fn::kMul);
    const uint8_t x = term.args[2];
    return test && leak && test->x == x && test->number == 0 && leak->x == x ? leak : std::nullopt;
  }

  /// Empty if the term is none.
  std::string activation(uint8_t index) {
    if (const auto x = hard_swished(index)) return out_.node("HardSwish", {name(*x)});
    if (const auto found = gate(index); found && found->height == 1) {
      return out_.node("HardSigmoid", {name(found->x)},
                       {{"alpha", static_cast<float>(found->slope)},
                        {"beta", static_cast<float>(found->offset)}});
    }
    if (const auto found = clamped(index)) {
      return out_.node("Clip", {name(found->x), out_.scalar(found->low, DType::kFloat32),
                                out_.scalar(found->high, DType::kFloat32)});
    }
    if (const auto found = match(index, Fn::kMax); found && found->number == 0) {
      return out_.node("Relu", {name(found->x)});
    }
    if (const auto found = leaking(index)) {
      return out_.node("LeakyRelu", {name(found->x)},
                       {{"alpha", static_cast<float>(found->number)}});
    }
    return {};
  }

  std::string cast(const std::string& x, DType dtype) {
    return out_.node("Cast", {x}, {{"to", type_code(dtype)}});
  }

  std::string plain(const Term& term) {
    if (term.fn == Fn::kInput) return operands_[term.args[0]];
    if (term.fn == Fn::kConstant) return out_.scalar(term.value, term.dtype);
    if (term.fn == Fn::kCast) return cast(name(term.args[0]), term.dtype);
    Names args;
    for (int i = 0; i < info(term.fn).arity; ++i) args.push_back(name(term.args[i]));
    const DType dtype = terms_[term.args[args.size() - 1]].dtype;
    if (dtype != DType::kBool || info(term.fn).domain == FnInfo::kIntegers) {
      return function(term.fn, args, dtype);
    }
    // ONNX has only logic for booleans.
    for (size_t i = term.fn == Fn::kSelect ? 1 : 0; i < args.size(); ++i) {
      args[i] = cast(args[i], DType::kInt32);
    }
    return cast(function(term.fn, args, DType::kInt32), DType::kBool);
  }

  std::string function(Fn fn, const Names& args, DType dtype) {
    if (fn == Fn::kRem) return out_.node("Mod", args, {{"fmod", 1}});
    if (fn == Fn::kMod && is_float(dtype)) return float_modulo(args[0], args[1], dtype);
    if (fn == Fn::kAtan2) return angle(args[0], args[1], dtype);
    if (fn == Fn::kShiftLeft || fn == Fn::kShiftRight) {
      if (is_signed_integer(dtype)) unsupported("ONNX cannot shift the bits of {}", dtype);
      return out_.node("BitShift", args, {{"direction", fn == Fn::kShiftLeft ? "LEFT" : "RIGHT"}});
    }
    if (info(fn).domain == FnInfo::kIntegers && dtype != DType::kBool) {
      constexpr const char* kBitwise[] = {"BitwiseAnd", "BitwiseOr", "BitwiseXor"};
      return out_.node(fn == Fn::kNot ? "BitwiseNot" : kBitwise[int(fn) - int(Fn::kAnd)], args);
    }
    return out_.node(kOperators[int(fn) - int(Fn::kNeg)], args);
  }

  std::string float_modulo(const std::string& a, const std::string& b, DType dtype) {
    const std::string rest = function(Fn::kRem, {a, b}, dtype);
    const std::string signs = out_.node("Mul", {rest, out_.node("Sign", {b})});
    const std::string opposed = out_.node("Less", {signs, out_.scalar(0, dtype)});
    return out_.node("Where", {opposed, out_.node("Add", {rest, b}), rest});
  }

  std::string angle(const std::string& y, const std::string& x, DType dtype) {
    const std::string zero = out_.scalar(0, dtype);
    const std::string slope =
        out_.node("Where", {out_.node("Equal", {y, zero}), zero, out_.node("Div", {y, x})});
    const std::string half_turn =
        out_.node("Where", {out_.node("Less", {y, zero}), out_.scalar(-std::numbers::pi, dtype),
                            out_.scalar(std::numbers::pi, dtype)});
    const std::string turn = out_.node("Where", {out_.node("Less", {x, zero}), half_turn, zero});
    return out_.node("Add", {out_.node("Atan", {slope}), turn});
  }

  GraphProto& out_;
  const std::vector<Term>& terms_;
  const Names& operands_;
  Names names_;
};

}  // namespace

std::string emit_expression(GraphProto& out, const Expr& expr, const Names& operands) {
  return Speller(out, expr, operands).name(expr.terms.size() - 1);
}

}  // namespace skiff::tools::onnx_writer
