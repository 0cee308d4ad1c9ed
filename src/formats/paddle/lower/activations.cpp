// Activations, with the defaults that Paddle gives to absent attributes.
#include "builder/activations.h"
#include "base/math.h"
#include "formats/paddle/lower/families.h"

namespace skiff::paddle {
namespace {

Var parametric_relu(const Call& c) {
  const Var x = c.x();
  const Var alpha = cast(c.input("Alpha"), x.dtype());
  const std::string mode = c.choice("mode", "all channel element");
  const int64_t channel_axis = channels_last(c) ? -1 : 1;
  if (mode == "all") return leaky_relu(x, as_scalar(alpha));
  if (mode == "element") return leaky_relu(x, reshape(alpha, dims(x, 1)));
  return leaky_relu(x, along_axis(flatten(alpha), x, channel_axis));
}

Var leaky(const Call& c) {
  const double slope = c.number("alpha", 0.02);
  // Paddle 1 took the larger of the two lines, which differs for such a slope.
  if (slope > 1 && c.program().version < release(2, 0)) return maximum(c.x(), c.x() * slope);
  return leaky_relu(c.x(), slope);
}

Var hard_shrink(const Call& c) {
  const double threshold = c.number("threshold", 0.5);
  if (threshold < 0 && c.program().version < release(2, 0))
    unsupported("its threshold is negative");
  return select(less(magnitude(c.x()), threshold), 0, c.x());
}

Var general_hard_swish(const Call& c) {
  const double threshold = c.number("threshold", 6);
  const double scale = c.number("scale", 6);
  const double offset = c.number("offset", 3);
  if (threshold == 6 && scale == 6 && offset == 3) return hard_swish(c.x());
  return c.x() * clamp(c.x() + offset, 0, threshold) / scale;
}

Var softplus(const Call& c) {
  const double beta = c.number("beta", 1);
  const Var scaled = c.x() * beta;
  return select(less(c.number("threshold", 20), scaled), c.x(),
                apply(Fn::kSoftplus, scaled) / beta);
}

Var thresholded_mish(const Call& c) {
  // From this threshold on, tanh has reached 1 on either side of it.
  constexpr double kHarmless = 10;
  const double threshold = c.number("threshold", 20);
  const Var x = c.x();
  const bool has_none = threshold <= 0 && c.program().version < release(2, 0);
  if (threshold >= kHarmless || has_none) return mish(x);
  return x * apply(Fn::kTanh, select(less(threshold, x), x, apply(Fn::kSoftplus, x)));
}

Var soft_shrink(const Call& c) {
  const double lambda = c.number("lambda", 0.5);
  return c.x() - clamp(c.x(), -lambda, lambda);
}

Var logit(const Call& c) {
  const double epsilon = c.number("eps", 1e-6);
  const Var p = epsilon > 0 ? clamp(c.x(), epsilon, 1 - epsilon) : c.x();
  return apply(Fn::kLog, p / (1 - p));
}

Var maxout(const Call& c) {
  const Var x = c.x();
  const int axis = normalize_axis(c.integer("axis", 1), x.rank());
  const Var split = c.builder().integers({-1, c.integer("groups")});
  const Var grouped = reshape(x, concat({dims(x, 0, axis), split, dims(x, axis + 1)}, 0));
  return reduce(ReduceKind::kMax, grouped, {axis + 1}, false);
}

Var swiglu(const Call& c) {
  const Var x = c.input("x");
  if (c.has("y")) return swish(x) * c.input("y");
  const Var half = dim(x, -1) / 2;
  return swish(slice(x, {0}, half, {-1})) * slice(x, half, {kEnd}, {-1});
}

constexpr OperatorImporter kActivations[] = {
    {"brelu",
     [](const Call& c) { return clamp(c.x(), c.number("t_min", 0), c.number("t_max", 24)); }},
    {"celu", [](const Call& c) { return celu(c.x(), c.number("alpha", 1)); }},
    {"elu", [](const Call& c) { return elu(c.x(), c.number("alpha", 1)); }},
    {"gelu", [](const Call& c) { return c.flag("approximate") ? gelu_tanh(c.x()) : gelu(c.x()); }},
    {"hard_shrink", hard_shrink},
    {"hard_sigmoid",
     [](const Call& c) {
       return hard_sigmoid(c.x(), c.number("slope", 0.2), c.number("offset", 0.5));
     }},
    {"hard_swish", general_hard_swish},
    {"leaky_relu", leaky},
    {"logit", logit},
    {"logsigmoid", [](const Call& c) { return -apply(Fn::kSoftplus, -c.x()); }},
    {"maxout", maxout},
    {"mish", thresholded_mish},
    {"prelu", parametric_relu},
    {"relu", [](const Call& c) { return relu(c.x()); }},
    {"relu6", [](const Call& c) { return clamp(c.x(), 0, c.number("threshold", 6)); }},
    {"selu",
     [](const Call& c) {
       return elu(c.x(), c.number("alpha", 1.6732632423543772)) *
              c.number("scale", 1.0507009873554805);
     }},
    {"sigmoid", [](const Call& c) { return sigmoid(c.x()); }},
    {"silu", [](const Call& c) { return swish(c.x()); }},
    {"softplus", softplus},
    {"softshrink", soft_shrink},
    {"softsign", [](const Call& c) { return softsign(c.x()); }},
    {"stanh",
     [](const Call& c) {
       return apply(Fn::kTanh, c.x() * c.number("scale_a", 0.67)) * c.number("scale_b", 1.7159);
     }},
    {"swiglu", swiglu, "out"},
    {"swish", [](const Call& c) { return swish(c.x(), c.number("beta", 1)); }},
    {"tanh_shrink", [](const Call& c) { return c.x() - apply(Fn::kTanh, c.x()); }},
    {"thresholded_relu",
     [](const Call& c) {
       return select(less_equal(c.x(), c.number("threshold", 1)), c.number("value", 0), c.x());
     }},
};

}  // namespace

OperatorImporters activation_importers() { return kActivations; }

}  // namespace skiff::paddle
