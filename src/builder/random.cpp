#include "builder/random.h"

#include "base/error.h"
#include "builder/axes.h"

namespace skiff {

Var uniform_noise(Var shape, int64_t seed) {
  return shape.builder().add(op::Random{op::Random::Distribution::kUniform, seed}, {shape});
}

Var normal_noise(Var shape, int64_t seed) {
  return shape.builder().add(op::Random{op::Random::Distribution::kNormal, seed}, {shape});
}

Var bernoulli(Var probabilities, int64_t seed) {
  return less(uniform_noise(shape_of(probabilities), seed), cast(probabilities, DType::kFloat32));
}

Var multinomial(Var weights, Var count, int64_t seed) {
  Builder& b = weights.builder();
  require(!weights.ranked() || weights.rank() == 2, "expected rows of classes, found {}",
          weights.type());
  const Var sums = b.add(op::Cumulative{}, {cast(weights, DType::kFloat32), b.integers({1})});
  const Var shape = concat({dim(weights, 0), count}, 0);
  const Var drawn = uniform_noise(shape, seed) * slice(sums, {-1}, {kEnd}, {1});
  // Bisects for the first sum above each draw, so that no draw is compared with every class.
  const Var last = dim(weights, 1) - 1;
  Var found = filled(b, shape, 0, DType::kInt64);
  for (int64_t step = int64_t{1} << 30; step > 0; step /= 2) {
    if (weights.size(1) != kFree && step >= weights.size(1)) continue;
    const Var next = minimum(found + b.integers({step}), last);
    const Var below = b.add(op::Gather{op::Indexing::kElements, 1}, {sums, maximum(next - 1, 0)});
    found = select(less_equal(below, drawn), next, found);
  }
  return found;
}

}  // namespace skiff
