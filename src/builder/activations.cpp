#include "builder/activations.h"

#include <cmath>

namespace skiff {

Var relu(Var x) { return maximum(x, 0); }

Var leaky_relu(Var x, Operand slope) { return select(less(x, 0), x * slope, x); }

Var elu(Var x, double alpha) { return select(less(x, 0), (apply(Fn::kExp, x) - 1) * alpha, x); }

Var celu(Var x, double alpha) {
  return select(less(x, 0), (apply(Fn::kExp, x / alpha) - 1) * alpha, x);
}

Var thresholded_relu(Var x, double threshold) { return select(less(threshold, x), x, 0); }

Var hard_sigmoid(Var x, double slope, double offset) { return clamp(x * slope + offset, 0, 1); }

Var hard_swish(Var x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }

Var swish(Var x, double beta) { return x * apply(Fn::kSigmoid, beta == 1 ? x : x * beta); }

Var swiglu(Var gate, Var linear, double alpha, double beta, double limit) {
  if (std::isinf(limit)) return swish(gate, alpha) * (linear + beta);
  return swish(minimum(gate, limit), alpha) * (clamp(linear, -limit, limit) + beta);
}

Var mish(Var x) { return x * apply(Fn::kTanh, apply(Fn::kSoftplus, x)); }

Var softsign(Var x) { return x / (apply(Fn::kAbs, x) + 1); }

Var gelu(Var x) {
  constexpr double kSqrtHalf = 0.70710678118654752;
  return x * (apply(Fn::kErf, x * kSqrtHalf) + 1) * 0.5;
}

Var gelu_tanh(Var x) {
  constexpr double kSqrtTwoOverPi = 0.79788456080286536;
  return x * (apply(Fn::kTanh, (x * x * x * 0.044715 + x) * kSqrtTwoOverPi) + 1) * 0.5;
}

}  // namespace skiff
