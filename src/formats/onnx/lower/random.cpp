// The operators that draw random numbers.
#include "builder/random.h"

#include <bit>

#include "builder/axes.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

/// The seed is a float, but for Dropout's. Any two that differ give different series.
int64_t seed_of(const Call& node) {
  return node.has("seed") ? int64_t{std::bit_cast<uint32_t>(node.number("seed", 0))} : -1;
}

Var as_float_type(const Call& node, Var noise, DType fallback) {
  const DType dtype = node.dtype("dtype", fallback);
  require(is_float(dtype), "expected a float type as dtype, found {}", dtype);
  return cast(noise, dtype);
}

Var draw_normal(const Call& node, Var shape, DType fallback) {
  const Var noise = normal_noise(shape, seed_of(node));
  return as_float_type(node, noise * node.number("scale", 1) + node.number("mean", 0), fallback);
}

Var draw_uniform(const Call& node, Var shape, DType fallback) {
  const double low = node.number("low", 0);
  const Var noise = uniform_noise(shape, seed_of(node));
  return as_float_type(node, noise * (node.number("high", 1) - low) + low, fallback);
}

template <Var (*kDraw)(const Call&, Var, DType)>
Var of_given_shape(const Call& node) {
  require(node.has("shape"), "attribute 'shape' is missing");
  return kDraw(node, node.builder().integers(node.integers("shape")), DType::kFloat32);
}

template <Var (*kDraw)(const Call&, Var, DType)>
Var like_the_input(const Call& node) {
  return kDraw(node, shape_of(node[0]), node[0].dtype());
}

Var draw_bernoulli(const Call& node) {
  return cast(bernoulli(node[0], seed_of(node)), node.dtype("dtype", node[0].dtype()));
}

Var draw_multinomial(const Call& node) {
  const int64_t count = node.integer("sample_size", 1);
  require(count >= 0, "sample_size cannot be {}", count);
  const Var weights = node.add(op::Softmax{}, {cast(node[0], DType::kFloat32)});
  return cast(multinomial(weights, node.builder().integers({count}), seed_of(node)),
              node.dtype("dtype", DType::kInt32));
}

/// The output, and which elements were kept.
Vars drop_out(const Call& node) {
  const Var given =
      node.optional(1) ? cast(as_scalar(node[1]), DType::kFloat32) : node.builder().scalar(0.5);
  const Var ratio = select(as_scalar(node[2]), given, 0);
  const int64_t seed = node.has("seed") ? node.integer("seed") & INT64_MAX : -1;
  const Var kept = less_equal(ratio, uniform_noise(shape_of(node[0]), seed));
  return {select(kept, node[0] * cast(1 / (1 - ratio), node[0].dtype()), 0), kept};
}

Vars dropout(const Call& node) {
  if (node.integer("is_test", node.opset() < 7 ? 0 : 1) == 0) {
    unsupported("is_test is 0, which means training: export the model for inference");
  }
  if (node.optional(2) && (!node[2].constant() || node.known_integer(2) != 0)) {
    return drop_out(node);
  }
  // These matter only in training.
  node.ignore("ratio");
  node.ignore("seed");
  node.ignore_input(1);
  if (!node.wants(1)) return {node[0]};
  const DType mask = node.opset() < 10 ? node[0].dtype() : DType::kBool;
  return {node[0], filled(node.builder(), shape_of(node[0]), 1, mask)};
}

constexpr OperatorImporter kRandom[] = {
    {"Bernoulli", draw_bernoulli},
    {"Dropout", dropout},
    {"Multinomial", draw_multinomial},
    {"RandomNormal", of_given_shape<draw_normal>},
    {"RandomNormalLike", like_the_input<draw_normal>},
    {"RandomUniform", of_given_shape<draw_uniform>},
    {"RandomUniformLike", like_the_input<draw_uniform>},
};

}  // namespace

OperatorImporters random_importers() { return kRandom; }

}  // namespace skiff::onnx
