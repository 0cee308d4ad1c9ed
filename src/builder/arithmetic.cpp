#include "builder/arithmetic.h"

namespace skiff {
namespace {

Var map_of(Fn fn, std::initializer_list<Var> operands) {
  Expr expr;
  std::vector<uint8_t> args;
  for (const Var operand : operands) args.push_back(expr.input(args.size(), operand.dtype()));
  expr.apply(fn, args);
  return operands.begin()->builder().add(op::Map{std::move(expr)}, operands);
}

}  // namespace

Var Operand::like(Var like) const {
  return is_number_ ? like.builder().scalar(number_, like.dtype()) : var_;
}

Var apply(Fn fn, Var x) { return map_of(fn, {x}); }

Var apply(Fn fn, Operand a, Operand b) { return map_of(fn, {a.like(b.var()), b.like(a.var())}); }

Var select(Var condition, Operand if_true, Operand if_false) {
  Var typed = if_true.is_number() ? if_false.var() : if_true.var();
  if (if_true.is_number() && if_false.is_number()) typed = condition.builder().scalar(0);
  return map_of(Fn::kSelect, {condition, if_true.like(typed), if_false.like(typed)});
}

Var cast(Var x, DType dtype) {
  if (x.dtype() == dtype) return x;
  Expr expr;
  expr.add({Fn::kCast, dtype, {expr.input(0, x.dtype())}});
  return x.builder().add(op::Map{std::move(expr)}, {x});
}

}  // namespace skiff
