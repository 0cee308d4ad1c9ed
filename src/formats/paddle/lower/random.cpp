// The operators that draw random numbers.
#include "builder/random.h"

#include "formats/paddle/lower/families.h"

namespace skiff::paddle {
namespace {

/// Paddle takes 0 as no seed.
int64_t seed_of(const Call& c) {
  const int64_t seed = c.integer("seed", 0);
  return seed == 0 ? -1 : int64_t{static_cast<uint32_t>(seed)};
}

Var in_float32(const Call& c, std::string_view attribute, double fallback) {
  return c.scalar(attribute, fallback, DType::kFloat32);
}

Var uniform_between(const Call& c, Var shape, DType dtype) {
  if (c.integer("diag_num", 0) != 0) unsupported("its diag_num is not 0");
  c.overridden("diag_step diag_val");
  const Var low = in_float32(c, "min", -1);
  return cast(uniform_noise(shape, seed_of(c)) * (in_float32(c, "max", 1) - low) + low, dtype);
}

Var uniform_random(const Call& c) {
  return uniform_between(c, c.integers("shape"), c.dtype("dtype", DType::kFloat32));
}

Var uniform_like_batch(const Call& c) {
  return uniform_between(c, shape_like_batch(c), c.dtype("dtype", DType::kFloat32));
}

Var gaussian_random(const Call& c) {
  const Var noise = normal_noise(c.integers("shape"), seed_of(c));
  return cast(noise * in_float32(c, "std", 1) + in_float32(c, "mean", 0),
              c.dtype("dtype", DType::kFloat32));
}

/// Two draws, since one has only 24 bits.
Var random_integers(const Call& c) {
  const auto draw = [&] {
    return cast(uniform_noise(c.integers("shape"), seed_of(c)), DType::kFloat64);
  };
  const auto low = static_cast<double>(c.integer("low", 0));
  const auto high = static_cast<double>(c.integer("high", 0));
  require(low < high, "its low must be below its high");
  const Var coarse = draw();
  const Var fraction = coarse + draw() * 0x1p-24;
  return cast(apply(Fn::kFloor, fraction * (high - low)) + low, c.dtype("dtype", DType::kInt64));
}

Var best_positions(Var keys, Var count) {
  return keys.builder().add_multi(op::TopK{}, Vars{keys, count})[1];
}

Var random_permutation(const Call& c) {
  const Var count = c.integers("n");
  return cast(best_positions(uniform_noise(count, seed_of(c)), count),
              c.dtype("dtype", DType::kInt64));
}

Var draw_classes(const Call& c) {
  const Var x = cast(c.x(), DType::kFloat32);
  const Var count = c.integers("num_samples", {1});
  if (c.flag("replacement")) {
    const Var rows = x.rank() == 1 ? unsqueeze(x, {0}) : x;
    return reshape(multinomial(rows, count, -1), concat({dims(x, 0, -1), count}, 0));
  }
  // Each class waits for an exponential time at its own rate, and the earliest are drawn.
  const Var waits = -apply(Fn::kLog, uniform_noise(shape_of(x), -1));
  return best_positions(select(less(0, x), x / waits, -1), count);
}

constexpr OperatorImporter kRandom[] = {
    {"bernoulli", [](const Call& c) { return cast(bernoulli(c.x(), -1), c.x().dtype()); }},
    {"gaussian_random", gaussian_random},
    {"multinomial", draw_classes},
    {"randint", random_integers},
    {"randperm", random_permutation},
    {"uniform_random", uniform_random},
    {"uniform_random_batch_size_like", uniform_like_batch},
};

}  // namespace

OperatorImporters random_importers() { return kRandom; }

}  // namespace skiff::paddle
