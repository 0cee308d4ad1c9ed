#include "ir/expr.h"

#include <algorithm>
#include <bit>
#include <cassert>

#include "base/convert.h"
#include "base/error.h"

namespace skiff {
namespace {

using enum FnInfo::Domain;

constexpr auto kFns = std::to_array<FnInfo>({
    {"input", 0, kAny, false},
    {"constant", 0, kAny, false},
    {"cast", 1, kAny, false},
    {"neg", 1, kAny, false},
    {"abs", 1, kAny, false},
    {"sign", 1, kAny, false},
    {"floor", 1, kFloats, false},
    {"ceil", 1, kFloats, false},
    {"round", 1, kFloats, false},
    {"sqrt", 1, kFloats, false},
    {"exp", 1, kFloats, false},
    {"log", 1, kFloats, false},
    {"sin", 1, kFloats, false},
    {"cos", 1, kFloats, false},
    {"tan", 1, kFloats, false},
    {"asin", 1, kFloats, false},
    {"acos", 1, kFloats, false},
    {"atan", 1, kFloats, false},
    {"sinh", 1, kFloats, false},
    {"cosh", 1, kFloats, false},
    {"tanh", 1, kFloats, false},
    {"asinh", 1, kFloats, false},
    {"acosh", 1, kFloats, false},
    {"atanh", 1, kFloats, false},
    {"erf", 1, kFloats, false},
    {"sigmoid", 1, kFloats, false},
    {"softplus", 1, kFloats, false},
    {"not", 1, kIntegers, false},
    {"is_nan", 1, kFloats, true},
    {"add", 2, kAny, false},
    {"sub", 2, kAny, false},
    {"mul", 2, kAny, false},
    {"div", 2, kAny, false},
    {"mod", 2, kAny, false},
    {"rem", 2, kAny, false},
    {"pow", 2, kAny, false},
    {"min", 2, kAny, false},
    {"max", 2, kAny, false},
    {"atan2", 2, kFloats, false},
    {"equal", 2, kAny, true},
    {"less", 2, kAny, true},
    {"less_equal", 2, kAny, true},
    {"and", 2, kIntegers, false},
    {"or", 2, kIntegers, false},
    {"xor", 2, kIntegers, false},
    {"shift_left", 2, kIntegers, false},
    {"shift_right", 2, kIntegers, false},
    {"select", 3, kAny, false},
});
static_assert(kFns.size() == static_cast<size_t>(Fn::kSelect) + 1);

/// Compares constants by their bits, so that 0 and -0 stay apart and NaN equals itself.
bool identical(const Term& a, const Term& b) {
  return a.fn == b.fn && a.dtype == b.dtype && a.args == b.args &&
         std::bit_cast<uint64_t>(a.value) == std::bit_cast<uint64_t>(b.value);
}

Term renumbered(Term term, std::span<const uint8_t> new_index) {
  for (int i = 0; i < info(term.fn).arity; ++i) term.args[i] = new_index[term.args[i]];
  return term;
}

}  // namespace

const FnInfo& info(Fn fn) { return kFns[static_cast<size_t>(fn)]; }

uint8_t Expr::add(const Term& term) {
  for (size_t i = 0; i < terms.size(); ++i) {
    if (identical(terms[i], term)) return static_cast<uint8_t>(i);
  }
  require(terms.size() <= UINT8_MAX, "an element-wise expression is too long");
  terms.push_back(term);
  return static_cast<uint8_t>(terms.size() - 1);
}

uint8_t Expr::input(size_t operand, DType dtype) {
  return add({Fn::kInput, dtype, {static_cast<uint8_t>(operand)}});
}

uint8_t Expr::constant(double value, DType dtype) {
  const double exact = dtype == DType::kFloat32
                           ? static_cast<float>(value)
                           : to_doubles(from_doubles(dtype, {}, {&value, 1}))[0];
  return add({Fn::kConstant, dtype, {}, exact});
}

uint8_t Expr::apply(Fn fn, std::span<const uint8_t> args) {
  const FnInfo& row = info(fn);
  require(std::ssize(args) == row.arity && row.arity > 0, "{} takes {} arguments, found {}",
          row.name, row.arity, args.size());
  const DType dtype = terms[args.back()].dtype;
  Term term{fn, row.gives_bool ? DType::kBool : dtype};
  for (size_t i = 0; i < args.size(); ++i) {
    const DType expected = fn == Fn::kSelect && i == 0 ? DType::kBool : dtype;
    require(terms[args[i]].dtype == expected, "{} expects {} as argument {}, found {}", row.name,
            expected, i + 1, terms[args[i]].dtype);
    term.args[i] = args[i];
  }
  require(row.domain == kAny || (row.domain == kFloats) == is_float(dtype),
          "{} is not defined for {}", row.name, dtype);
  return add(term);
}

uint8_t Expr::splice(const Expr& other, std::span<const uint8_t> operands) {
  std::array<uint8_t, UINT8_MAX + 1> index{};
  for (size_t i = 0; i < other.terms.size(); ++i) {
    const Term& term = other.terms[i];
    assert(term.fn != Fn::kInput || term.args[0] < operands.size());
    index[i] = term.fn == Fn::kInput ? operands[term.args[0]] : add(renumbered(term, index));
  }
  return index[other.terms.size() - 1];
}

void Expr::finish(uint8_t result) {
  assert(result < terms.size());
  std::array<bool, UINT8_MAX + 1> needed{};
  needed[result] = true;
  for (int i = result; i >= 0; --i) {
    if (!needed[i]) continue;
    for (int arg = 0; arg < info(terms[i].fn).arity; ++arg) needed[terms[i].args[arg]] = true;
  }
  std::array<uint8_t, UINT8_MAX + 1> index{};
  size_t kept = 0;
  for (int i = 0; i <= result; ++i) {
    if (!needed[i]) continue;
    terms[kept] = renumbered(terms[i], index);
    index[i] = static_cast<uint8_t>(kept++);
  }
  terms.resize(kept);
}

std::string to_string(const Expr& expr) {
  std::vector<int> uses(expr.terms.size());
  for (const Term& term : expr.terms) {
    for (int i = 0; i < info(term.fn).arity; ++i) ++uses[term.args[i]];
  }
  std::string definitions;
  std::vector<std::string> texts;
  for (const Term& term : expr.terms) {
    std::vector<std::string> args;
    args.reserve(term.args.size());
    for (int i = 0; i < info(term.fn).arity; ++i) args.push_back(texts[term.args[i]]);
    const std::string_view name = term.fn == Fn::kCast ? to_string(term.dtype) : info(term.fn).name;
    std::string text = term.fn == Fn::kInput      ? format("${}", int{term.args[0]})
                       : term.fn == Fn::kConstant ? format("{:g}", term.value)
                                                  : skiff::format("{}({})", name, join(args, ", "));
    if (!args.empty() && uses[texts.size()] > 1) {
      definitions += skiff::format("t{} = {}; ", texts.size(), text);
      text = format("t{}", texts.size());
    }
    texts.push_back(std::move(text));
  }
  return texts.empty() ? "" : definitions + texts.back();
}

}  // namespace skiff
