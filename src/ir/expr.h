// Element-wise expressions: the body of a Map, and the epilogue of Conv and MatMul.
//
// There are no activation operators. Hard-swish is this list of terms, and fusing two Maps is
// joining two lists:
//
//   t0 = input 0    t1 = 3    t2 = add(t0, t1)    t3 = 0    t4 = max(t2, t3)    t5 = 6
//   t6 = min(t4, t5)    t7 = mul(t0, t6)    t8 = div(t7, t5)
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/dtype.h"

namespace skiff {

/// Arguments share one type, except the condition of kSelect. Integers wrap. An integer division
/// or remainder by zero gives 0.
enum class Fn : uint8_t {
  kInput,     ///< the operand numbered args[0]
  kConstant,  ///< Term::value
  kCast,      ///< to Term::dtype, by the rules of base/convert.h
  kNeg,
  kAbs,
  kSign,
  kFloor,
  kCeil,
  kRound,  ///< ties to even
  kSqrt,
  kExp,
  kLog,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kTanh,
  kAsinh,
  kAcosh,
  kAtanh,
  kErf,
  kSigmoid,
  kSoftplus,  ///< log(1 + exp(x)), without overflow
  kNot,       ///< logical for bool, bitwise for integers; so are kAnd, kOr and kXor
  kIsNan,
  kAdd,
  kSub,
  kMul,
  kDiv,  ///< integers round towards zero
  kMod,  ///< with the divisor's sign, like Python's %
  kRem,  ///< with the dividend's sign, like C's % and fmod
  kPow,
  kMin,  ///< NaN if either argument is; so is kMax
  kMax,
  kAtan2,
  kEqual,
  kLess,
  kLessEqual,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  kSelect,  ///< args[0] ? args[1] : args[2]
};

struct FnInfo {
  enum Domain : uint8_t { kAny, kFloats, kIntegers };  ///< kIntegers includes bool
  std::string_view name;
  int arity;
  Domain domain;
  bool gives_bool;
};
const FnInfo& info(Fn fn);

struct Term {
  Fn fn = Fn::kInput;
  DType dtype = DType::kFloat32;  ///< of the result
  std::array<uint8_t, 3> args{};  ///< earlier terms; those past the arity are 0
  double value = 0;               ///< exactly representable in `dtype`

  bool operator==(const Term&) const = default;
};

/// Terms in the order of evaluation. The last is the result; an empty Expr means "no epilogue".
struct Expr {
  static constexpr size_t kMaxTerms = 48;
  static constexpr size_t kMaxOperands = 6;

  std::vector<Term> terms;

  bool empty() const { return terms.empty(); }
  DType dtype() const { return terms.back().dtype; }

  /// These return the index of the term, which is an existing one if an equal term is there.
  uint8_t add(const Term& term);
  uint8_t input(size_t operand, DType dtype);
  uint8_t constant(double value, DType dtype);
  /// Throws Error if the arguments' types do not suit the function. Not for kCast.
  uint8_t apply(Fn fn, std::span<const uint8_t> args);
  /// Appends `other` with its operand i replaced by this expression's term `operands[i]`.
  uint8_t splice(const Expr& other, std::span<const uint8_t> operands);

  /// Makes `result` the last term, and drops the terms that it does not need.
  void finish(uint8_t result);

  bool operator==(const Expr&) const = default;
};

/// "max(add($0, $1), 0)". A term that is used twice is named: "t3 = ...; mul(t3, t3)".
std::string to_string(const Expr& expr);

}  // namespace skiff
