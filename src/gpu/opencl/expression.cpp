#include "gpu/opencl/expression.h"

#include <bit>
#include <cmath>

#include "base/error.h"

namespace skiff::gpu::opencl {
namespace {

// In the order of DType.
constexpr std::string_view kElementTypes[] = {"float", "f16",   "bf16", "double", "char",
                                              "short", "int",   "long", "uchar",  "ushort",
                                              "uint",  "ulong", "uchar"};

/// {0}, {1} and {2} are the arguments. Integers wrap, so they are worked on as {3}, which is
/// unsigned; {4} is the arguments' own type.
struct Spelling {
  Fn fn;
  std::string_view for_floats;
  std::string_view for_integers;  ///< empty if it is the same
};

constexpr Spelling kSpellings[] = {
    {Fn::kNeg, "-{0}", "-({3}){0}"},
    {Fn::kAbs, "fabs({0})", "abs({0})"},
    {Fn::kSign, "{0} > 0 ? 1 : {0} < 0 ? -1 : {0}", "({0} > 0) - ({0} < 0)"},
    {Fn::kFloor, "floor({0})", "{0}"},
    {Fn::kCeil, "ceil({0})", "{0}"},
    {Fn::kRound, "rint({0})", "{0}"},
    {Fn::kSigmoid, "1 / (1 + exp(-{0}))"},
    {Fn::kSoftplus, "fmax({0}, 0.0F) + log1p(exp(-fabs({0})))"},
    {Fn::kNot, "~{0}"},
    {Fn::kIsNan, "{0} != {0}"},
    {Fn::kAdd, "{0} + {1}", "({3}){0} + ({3}){1}"},
    {Fn::kSub, "{0} - {1}", "({3}){0} - ({3}){1}"},
    {Fn::kMul, "{0} * {1}", "({3}){0} * ({3}){1}"},
    {Fn::kDiv, "{0} / {1}", "{1} == 0 ? 0 : {1} < 0 && {1} == -1 ? ({4})-({3}){0} : {0} / {1}"},
    {Fn::kRem, "fmod({0}, {1})", "{1} == 0 || ({1} < 0 && {1} == -1) ? 0 : {0} % {1}"},
    {Fn::kPow, "pow({0}, {1})"},
    {Fn::kMin, "{1} < {0} || {1} != {1} ? {1} : {0}"},
    {Fn::kMax, "{1} > {0} || {1} != {1} ? {1} : {0}"},
    {Fn::kAtan2, "atan2({0}, {1})"},
    {Fn::kEqual, "{0} == {1}"},
    {Fn::kLess, "{0} < {1}"},
    {Fn::kLessEqual, "{0} <= {1}"},
    {Fn::kAnd, "{0} & {1}"},
    {Fn::kOr, "{0} | {1}"},
    {Fn::kXor, "{0} ^ {1}"},
    {Fn::kShiftLeft, "({3}){1} >= 8 * sizeof({3}) ? 0 : ({3}){0} << {1}"},
    {Fn::kShiftRight, "({3}){1} >= 8 * sizeof({3}) ? -({0} < 0) : {0} >> {1}"},
    {Fn::kSelect, "{0} ? {1} : {2}"},
};

/// The functions that take more than one expression. {5} is the result.
constexpr std::string_view kFollowDivisor = "if ({5} != 0 && ({5} < 0) != ({1} < 0)) {5} += {1};\n";
constexpr std::string_view kIntegerPower =
    "{4} {5} = 1;\n"
    "if ({1} < 0) {5} = {0} == 1 ? 1 : {0} != -1 ? 0 : ({1} & 1) != 0 ? -1 : 1;\n"
    "else for ({3} base = {0}, rest = {1}; rest != 0; rest >>= 1, base *= base)\n"
    "if ((rest & 1) != 0) {5} = {5} * base;\n";

std::string spelling(Fn fn, bool floats) {
  for (const Spelling& row : kSpellings) {
    if (row.fn != fn) continue;
    return std::string(floats || row.for_integers.empty() ? row.for_floats : row.for_integers);
  }
  return std::string(info(fn).name) + "({0})";  // sqrt, exp, tanh and the like are OpenCL's too
}

std::string literal(const Term& term) {
  if (is_float(term.dtype)) {
    return skiff::format("as_float({:#x}U)",
                         std::bit_cast<uint32_t>(static_cast<float>(term.value)));
  }
  const uint64_t bits = term.value < 0 ? static_cast<uint64_t>(static_cast<int64_t>(term.value))
                                       : static_cast<uint64_t>(term.value);
  return size_of(term.dtype) == 8 ? skiff::format("{:#x}UL", bits)
                                  : skiff::format("{:#x}U", static_cast<uint32_t>(bits));
}

std::string cast(DType from, DType to) {
  if (to == DType::kBool) return "{0} != 0";
  if (!is_float(from) || is_float(to)) return "{0}";
  if (to == DType::kUInt64) return "{0} >= 0 ? convert_ulong_sat({0}) : convert_long_sat({0})";
  return "{0} != {0} ? 0 : convert_long_sat({0})";
}

/// The pattern of the expression that gives a term's value.
std::string value_pattern(const Expr& expr, const Term& term) {
  if (term.fn == Fn::kInput) return skiff::format("a{}", int{term.args[0]});
  if (term.fn == Fn::kConstant) return literal(term);
  const DType from = expr.terms[term.args[0]].dtype;
  if (term.fn == Fn::kCast) return cast(from, term.dtype);
  if (term.fn == Fn::kNot && from == DType::kBool) return "!{0}";
  if (term.fn == Fn::kPow && expr.terms[term.args[1]].fn == Fn::kConstant) {
    const double exponent = expr.terms[term.args[1]].value;
    if (exponent == 2) return "{0} * {0}";
    if (exponent == 3) return "{0} * {0} * {0}";
  }
  return spelling(term.fn == Fn::kMod ? Fn::kRem : term.fn, is_float(from));
}

std::string statement_pattern(const Expr& expr, const Term& term, bool refines_quotients) {
  if (term.fn == Fn::kPow && !is_float(term.dtype)) return std::string(kIntegerPower);
  std::string pattern =
      skiff::format("{} {{5}} = {};\n", value_type(term.dtype), value_pattern(expr, term));
  // PoCL 3.1 gives garbage for rint, exp and others of a NaN that its compiler can foresee.
  if (term.fn == Fn::kConstant && std::isnan(term.value)) pattern.insert(0, "volatile ");
  if (term.fn == Fn::kMod) pattern += kFollowDivisor;
  if (term.fn == Fn::kDiv && is_float(term.dtype) && refines_quotients) {
    pattern += "{5} = refined_quotient({5}, {0}, {1});\n";
  }
  if (term.fn == Fn::kInput) return pattern;
  if (term.dtype == DType::kFloat16) pattern += "{5} = widen_f16(narrow_f16({5}));\n";
  if (term.dtype == DType::kBFloat16) pattern += "{5} = widen_bf16(narrow_bf16({5}));\n";
  if (term.dtype == DType::kBool) pattern += "{5} = {5} != 0;\n";
  return pattern;
}

}  // namespace

std::string_view element_type(DType dtype) { return kElementTypes[static_cast<size_t>(dtype)]; }

std::string_view value_type(DType dtype) { return is_float(dtype) ? "float" : element_type(dtype); }

std::string print_expression(const Expr& expr, bool refines_quotients) {
  const auto name = [](size_t index) { return skiff::format("t{}", index); };
  std::string text;
  for (size_t i = 0; i < expr.terms.size(); ++i) {
    const Term& term = expr.terms[i];
    text +=
        skiff::format(statement_pattern(expr, term, refines_quotients).c_str(), name(term.args[0]),
                      name(term.args[1]), name(term.args[2]),
                      size_of(term.dtype) == 8 ? "ulong" : "uint", value_type(term.dtype), name(i));
  }
  return text + skiff::format("return {};\n", name(expr.terms.size() - 1));
}

}  // namespace skiff::gpu::opencl
