// Normalisation, softmax and the losses.
#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "builder/compositions.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

using Kind = op::Reduce::Kind;

float epsilon_of(const Call& node) { return node.number("epsilon", 1e-5F); }

struct Moments {
  Var mean;
  Var variance;
};

Moments moments(Var x, const Integers& axes) {
  const Var mean = reduce(Kind::kMean, x, axes, true);
  const Var centred = x - mean;
  return {mean, reduce(Kind::kMean, centred * centred, axes, true)};
}

Vars batch_normalization(const Call& node) {
  const Var x = node[0];
  if (node.integer("is_test", node.opset() < 7 ? 0 : 1) == 0) {
    unsupported("is_test is 0, which means training: export the model for inference");
  }
  if (!node.flag("training_mode")) {
    node.ignore("momentum");
    node.ignore("spatial");  // the parameters' shape says the same
    const int64_t axis = x.ranked() && x.rank() == 1 ? 0 : 1;  // a list has one channel
    return {batch_norm(x, node[1], node[2], node[3], node[4], epsilon_of(node), axis)};
  }
  const Moments batch = moments(x, concat({node.builder().integers({0}), axes_from(x, 2)}, 0));
  const float momentum = node.number("momentum", 0.9F);
  const auto running = [&](Var old, Var now) {
    return old * momentum + cast(flatten(now), old.dtype()) * (1 - momentum);
  };
  return {batch_norm(x, node[1], node[2], flatten(batch.mean), flatten(batch.variance),
                     epsilon_of(node)),
          running(node[3], batch.mean), running(node[4], batch.variance)};
}

Vars layer_normalization(const Call& node) {
  const op::Norm norm{.axis = node.integer("axis", -1), .epsilon = epsilon_of(node)};
  const Var y = node.add(norm, {node[0], node[1], node.optional(2)});
  node.ignore_precision("stash_type");
  if (node.output_count() == 1) return {y};
  const Vars found =
      norm_statistics(cast(node[0], node.dtype("stash_type", DType::kFloat32)), norm);
  return {y, found[0], found[1]};
}

Vars rms_normalization(const Call& node) {
  node.ignore_precision("stash_type");
  const op::Norm norm{node.integer("axis", -1), epsilon_of(node), false};
  const Var y = node.add(norm, {cast(node[0], node[1].dtype()), node[1]});
  if (!node.wants(1)) return {y};
  return {y, norm_statistics(cast(node[0], node.dtype("stash_type", DType::kFloat32)), norm)[1]};
}

Var group_normalization(const Call& node) {
  node.ignore_precision("stash_type");
  // Opset 18 has a scale and a bias for each group, and later ones for each channel.
  const auto per_channel = [&](Var values) {
    if (node.opset() >= 21) return values;
    const Var repeats = dim(node[0], 1) / dim(values, 0);
    return flatten(expand(unsqueeze(values, {1}), repeats));
  };
  return group_norm(node[0], per_channel(node[1]), per_channel(node[2]), node.integer("num_groups"),
                    epsilon_of(node));
}

Var lp_normalization(const Call& node) {
  const int64_t p = node.integer("p", 2);
  require(p == 1 || p == 2, "p must be 1 or 2, found {}", p);
  const Var x = node[0];
  const Var sum =
      reduce(Kind::kSum, p == 1 ? apply(Fn::kAbs, x) : x * x, {node.integer("axis", -1)}, true);
  return x / select(equal(sum, 0), 1, p == 1 ? sum : apply(Fn::kSqrt, sum));
}

Var mean_variance_normalization(const Call& node) {
  std::vector<int64_t> axes =
      node.has("axes") ? node.integers("axes") : std::vector<int64_t>{0, 2, 3};
  // These two switches are those of its experimental form, before opset 9.
  if (node.flag("across_channels")) axes = {0, 1, 2, 3};
  const bool only_centres = !node.flag("normalize_variance", true);
  // Half precision would lose the epsilon.
  const DType dtype = node[0].dtype();
  const Var x = cast(node[0], dtype == DType::kFloat64 ? dtype : DType::kFloat32);
  const Moments all = moments(x, axes.empty() ? Integers(Var()) : Integers(axes));
  if (only_centres) return cast(x - all.mean, dtype);
  return cast((x - all.mean) / (apply(Fn::kSqrt, all.variance) + node.number("epsilon", 1e-9F)),
              dtype);
}

Var response_normalization(const Call& node) {
  const int64_t size = node.integer("size");
  require(size > 0, "the size must be positive, found {}", size);
  return local_response_norm(node[0], size, (size - 1) / 2,
                             node.number("alpha", 1e-4F) / static_cast<float>(size),
                             node.number("beta", 0.75F), node.number("bias", 1));
}

int64_t softmax_axis(const Call& node) { return node.integer("axis", node.opset() < 13 ? 1 : -1); }

/// Before opset 13, these operators work on all the axes from `axis` on, taken as one.
template <class Function>
Var over_softmax_axis(Var x, int64_t axis, int64_t opset, const Function& function) {
  if (opset >= 13 || axis == -1 || (x.ranked() && axis == x.rank() - 1)) return function(x, axis);
  return reshape(function(merge_axes(x, axis, -1), -1), shape_of(x));
}

Var hardmax(const Call& node) {
  return over_softmax_axis(node[0], softmax_axis(node), node.opset(), [](Var x, int64_t axis) {
    const Var positions = along_axis(iota(dim(x, axis)), x, axis);
    return cast(equal(positions, reduce(Kind::kArgMax, x, {axis}, true)), x.dtype());
  });
}

Var negative_log_likelihood(const Call& node, Var log_probabilities) {
  enum class Reduction : uint8_t { kMean, kSum, kNone };
  Builder& builder = node.builder();
  Var targets = cast(node[1], DType::kInt64);
  Var ignored = filled(builder, shape_of(targets), 0, DType::kBool);
  if (node.has("ignore_index")) {
    ignored = equal(targets, as_scalar(builder.integers({node.integer("ignore_index")})));
    targets = select(ignored, 0, targets);
  }
  const Var picked = squeeze(node.add(op::Gather{op::Indexing::kElements, 1},
                                      {log_probabilities, unsqueeze(targets, {1})}),
                             {1});
  const Var weights =
      node.optional(2) ? take(node[2], targets, 0) : builder.scalar(1, picked.dtype());
  const Var losses = select(ignored, 0, -picked * weights);
  const auto reduction = node.choice<Reduction>("reduction", {"mean", "sum", "none"});
  if (reduction == Reduction::kNone) return losses;
  const Var sum = reduce(Kind::kSum, losses, Var(), false);
  if (reduction == Reduction::kSum) return sum;
  return sum / reduce(Kind::kSum, select(ignored, 0, weights), Var(), false);
}

Vars cross_entropy(const Call& node) {
  const Var log_probabilities = node.add(op::Softmax{.axis = 1, .log = true}, {node[0]});
  return {negative_log_likelihood(node, log_probabilities), log_probabilities};
}

constexpr OperatorImporter kNormalization[] = {
    {"BatchNormalization", batch_normalization},
    {"GroupNormalization", group_normalization},
    {"Hardmax", hardmax},
    {"InstanceNormalization",
     [](const Call& n) { return instance_norm(n[0], n[1], n[2], epsilon_of(n)); }},
    {"LRN", response_normalization},
    {"LayerNormalization", layer_normalization},
    {"LogSoftmax", [](const Call& n) { return softmax(n[0], softmax_axis(n), n.opset(), true); }},
    {"LpNormalization", lp_normalization},
    {"MeanVarianceNormalization", mean_variance_normalization},
    {"NegativeLogLikelihoodLoss", [](const Call& n) { return negative_log_likelihood(n, n[0]); }},
    {"RMSNormalization", rms_normalization},
    // ONNX Runtime's older name for it, which it writes into the default domain.
    {"SimplifiedLayerNormalization", rms_normalization},
    {"Softmax", [](const Call& n) { return softmax(n[0], softmax_axis(n), n.opset(), false); }},
    {"SoftmaxCrossEntropyLoss", cross_entropy},
};

}  // namespace

Vars norm_statistics(Var x, const op::Norm& norm) {
  const Var axes = axes_from(x, norm.axis);
  const auto zero_mean = [&] {
    const Var squares = reduce(Kind::kMean, x * x, axes, true);
    return Moments{filled(x.builder(), shape_of(squares), 0, x.dtype()), squares};
  };
  const Moments found = norm.center ? moments(x, axes) : zero_mean();
  return {found.mean, 1 / apply(Fn::kSqrt, found.variance + norm.epsilon)};
}

Var softmax(Var x, int64_t axis, int64_t opset, bool log) {
  return over_softmax_axis(x, axis, opset, [&](Var rows, int64_t along) {
    return x.builder().add(op::Softmax{along, log}, {rows});
  });
}

OperatorImporters normalization_importers() { return kNormalization; }

}  // namespace skiff::onnx
