// Element-wise arithmetic on Vars. Each call adds a Map of one function; a pass fuses them later.
#pragma once

#include "builder/builder.h"

namespace skiff {

/// A Var, or a plain number that takes the type of the Var beside it.
class Operand {
 public:
  Operand(Var var) : var_(var), is_number_(false) {}  // NOLINT(google-explicit-constructor)
  Operand(double number) : number_(number) {}         // NOLINT(google-explicit-constructor)

  bool is_number() const { return is_number_; }
  /// The Var, or the number as a constant of `like`'s type.
  Var like(Var like) const;
  Var var() const { return var_; }

 private:
  Var var_;
  double number_ = 0;
  bool is_number_ = true;
};

/// Operands must have one type: nothing is promoted.
Var apply(Fn fn, Var x);
Var apply(Fn fn, Operand a, Operand b);
Var select(Var condition, Operand if_true, Operand if_false);
Var cast(Var x, DType dtype);

inline Var operator-(Var x) { return apply(Fn::kNeg, x); }
inline Var operator+(Operand a, Operand b) { return apply(Fn::kAdd, a, b); }
inline Var operator-(Operand a, Operand b) { return apply(Fn::kSub, a, b); }
inline Var operator*(Operand a, Operand b) { return apply(Fn::kMul, a, b); }
inline Var operator/(Operand a, Operand b) { return apply(Fn::kDiv, a, b); }
inline Var minimum(Operand a, Operand b) { return apply(Fn::kMin, a, b); }
inline Var maximum(Operand a, Operand b) { return apply(Fn::kMax, a, b); }
inline Var equal(Operand a, Operand b) { return apply(Fn::kEqual, a, b); }
inline Var less(Operand a, Operand b) { return apply(Fn::kLess, a, b); }
inline Var less_equal(Operand a, Operand b) { return apply(Fn::kLessEqual, a, b); }
inline Var clamp(Var x, Operand low, Operand high) { return minimum(maximum(x, low), high); }

}  // namespace skiff
