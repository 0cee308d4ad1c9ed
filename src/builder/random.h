// Random numbers of the usual distributions, made of op::Random's noise. A `seed` is the model's
// own, or negative if it has none.
#pragma once

#include "builder/arithmetic.h"
#include "builder/shaping.h"

namespace skiff {

/// float32, from 0 up to, but without, 1.
Var uniform_noise(Var shape, int64_t seed);
/// float32, with mean 0 and variance 1.
Var normal_noise(Var shape, int64_t seed);
/// True with each element's probability.
Var bernoulli(Var probabilities, int64_t seed);
/// weights [rows, classes], which need not add up to 1, and int64 [1] `count` -> int64 [rows,
/// count]: classes drawn with replacement.
Var multinomial(Var weights, Var count, int64_t seed);

}  // namespace skiff
