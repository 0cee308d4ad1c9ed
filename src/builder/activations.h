// The usual activations, as formulas. Both importers use these, so back ends meet one form of each.
#pragma once

#include "builder/arithmetic.h"

namespace skiff {

Var relu(Var x);
/// `slope` is a number, or for PReLU a tensor that broadcasts to x.
Var leaky_relu(Var x, Operand slope);
Var elu(Var x, double alpha);
Var celu(Var x, double alpha);
Var thresholded_relu(Var x, double threshold);
Var hard_sigmoid(Var x, double slope, double offset);
Var hard_swish(Var x);
/// x * sigmoid(beta * x)
Var swish(Var x, double beta = 1);
/// swish(gate, alpha) * (linear + beta), with the gate at most `limit` and the other within it.
Var swiglu(Var gate, Var linear, double alpha, double beta, double limit);
Var mish(Var x);
Var softsign(Var x);
Var gelu(Var x);
/// The approximation of GELU by tanh.
Var gelu_tanh(Var x);

}  // namespace skiff
