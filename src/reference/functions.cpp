#include "reference/functions.h"

#include <cmath>
#include <functional>

#include "base/error.h"
#include "reference/numbers.h"
#include "reference/rearrange.h"

namespace skiff::reference {
namespace {

using FloatFunction = double (*)(double);

/// The functions of one float; null for any other.
FloatFunction float_function(Fn fn) {
  switch (fn) {
    case Fn::kNeg: return [](double x) { return -x; };
    case Fn::kAbs: return std::fabs;
    case Fn::kSign: return [](double x) { return x > 0 ? 1 : x < 0 ? -1 : x; };
    case Fn::kFloor: return std::floor;
    case Fn::kCeil: return std::ceil;
    case Fn::kRound: return std::nearbyint;
    case Fn::kSqrt: return std::sqrt;
    case Fn::kExp: return std::exp;
    case Fn::kLog: return std::log;
    case Fn::kSin: return std::sin;
    case Fn::kCos: return std::cos;
    case Fn::kTan: return std::tan;
    case Fn::kAsin: return std::asin;
    case Fn::kAcos: return std::acos;
    case Fn::kAtan: return std::atan;
    case Fn::kSinh: return std::sinh;
    case Fn::kCosh: return std::cosh;
    case Fn::kTanh: return std::tanh;
    case Fn::kAsinh: return std::asinh;
    case Fn::kAcosh: return std::acosh;
    case Fn::kAtanh: return std::atanh;
    case Fn::kErf: return std::erf;
    case Fn::kSigmoid: return [](double x) { return 1 / (1 + std::exp(-x)); };
    case Fn::kSoftplus:
      return [](double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x))); };
    case Fn::kIsNan: return [](double x) { return std::isnan(x) ? 1.0 : 0.0; };
    default: return nullptr;
  }
}

/// Moves a remainder that has the dividend's sign to the divisor's.
template <class T>
T with_sign_of_divisor(T remainder, T divisor) {
  return remainder != 0 && (remainder < T{}) != (divisor < T{}) ? remainder + divisor : remainder;
}

/// The functions of two arguments that mean the same for floats and integers.
template <class T>
T shared_function(Fn fn, T a, T b) {
  switch (fn) {
    case Fn::kAdd: return a + b;
    case Fn::kSub: return a - b;
    case Fn::kMul: return a * b;
    case Fn::kMin: return extreme(a, b, false);
    case Fn::kMax: return extreme(a, b, true);
    case Fn::kEqual: return a == b;
    case Fn::kLess: return a < b;
    case Fn::kLessEqual: return a <= b;
    default: fail("{} does not take this type", info(fn).name);
  }
}

double float_function(Fn fn, double a, double b) {
  switch (fn) {
    case Fn::kDiv: return a / b;
    case Fn::kMod: return with_sign_of_divisor(std::fmod(a, b), b);
    case Fn::kRem: return std::fmod(a, b);
    case Fn::kPow: return std::pow(a, b);
    case Fn::kAtan2: return std::atan2(a, b);
    default: return shared_function(fn, a, b);
  }
}

template <class T>
T integer_quotient(T a, T b) {
  if (b == 0) return 0;
  // The lowest value over -1 traps, where it should wrap.
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? -a : a / b;
}

template <class T>
T integer_remainder(T a, T b) {
  return b == 0 ? 0 : a - integer_quotient(a, b) * b;
}

template <class T>
T integer_power(T base, T exponent) {
  if (exponent < T{}) return exponent % 2 == 0 && base + 1 == 0 ? 1 : integer_quotient<T>(1, base);
  T power = 1;
  for (; exponent != 0; exponent /= 2, base *= base) {
    if (exponent % 2 != 0) power *= base;
  }
  return power;
}

/// A function of one argument ignores `b`.
template <class T>
T integer_function(const Term& term, T a, T b) {
  const bool shifts_all_out = static_cast<uint64_t>(b) >= 64;
  switch (term.fn) {
    case Fn::kNeg: return -a;
    case Fn::kAbs: return a < T{} ? -a : a;
    case Fn::kSign: return a < T{} ? -1 : a != 0;
    case Fn::kNot: return term.dtype == DType::kBool ? a == 0 : ~a;
    case Fn::kDiv: return integer_quotient(a, b);
    case Fn::kMod: return with_sign_of_divisor(integer_remainder(a, b), b);
    case Fn::kRem: return integer_remainder(a, b);
    case Fn::kPow: return integer_power(a, b);
    case Fn::kAnd: return a & b;
    case Fn::kOr: return a | b;
    case Fn::kXor: return a ^ b;
    case Fn::kShiftLeft: return shifts_all_out ? 0 : a << b;
    case Fn::kShiftRight: return shifts_all_out ? a >> 63 >> 1 : a >> b;
    default: return shared_function(term.fn, a, b);
  }
}

template <class Operation>
Tensor combine_floats(const Tensor& a, const Tensor& b, Operation operation) {
  Tensor y(DType::kFloat32, a.shape());
  const std::span left = a.values<float>();
  std::transform(left.begin(), left.end(), b.values<float>().begin(), y.values<float>().begin(),
                 operation);
  return y;
}

/// What folds a model's weights. These give the same bits in float as in double, rounded.
Tensor float32_arithmetic(Fn fn, const Tensor& a, const Tensor& b) {
  switch (fn) {
    case Fn::kAdd: return combine_floats(a, b, std::plus());
    case Fn::kSub: return combine_floats(a, b, std::minus());
    case Fn::kMul: return combine_floats(a, b, std::multiplies());
    case Fn::kDiv: return combine_floats(a, b, std::divides());
    default: return {};
  }
}

Tensor select(const Tensor& condition, const Tensor& yes, const Tensor& no) {
  Tensor y = no.clone();
  const std::vector<int64_t> flags = to_integers(condition);
  for (int64_t i = 0; i < y.elements(); ++i) {
    if (flags[i] != 0) copy_elements(yes, i, y, i, 1);
  }
  return y;
}

}  // namespace

Tensor apply(const Term& term, std::span<const Tensor* const> arguments) {
  const Tensor& first = *arguments.front();
  const Tensor& last = *arguments.back();
  if (term.fn == Fn::kCast) return convert(first, term.dtype);
  if (term.fn == Fn::kSelect) return select(first, *arguments[1], last);
  if (first.dtype() == DType::kFloat32) {
    if (Tensor y = float32_arithmetic(term.fn, first, last)) return y;
  }
  return with_wide_type(first.dtype(), [&]<class T>(T) {
    std::vector<T> a = widen<T>(first);
    const std::vector<T> b = widen<T>(last);
    if constexpr (std::is_integral_v<T>) {
      for (size_t i = 0; i < a.size(); ++i) a[i] = integer_function(term, a[i], b[i]);
    } else if (const FloatFunction function = float_function(term.fn)) {
      for (double& value : a) value = function(value);
    } else {
      for (size_t i = 0; i < a.size(); ++i) a[i] = float_function(term.fn, a[i], b[i]);
    }
    return narrow({term.dtype, first.shape()}, a);
  });
}

}  // namespace skiff::reference
