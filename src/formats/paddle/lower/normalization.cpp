// Normalisation and softmax.
#include "builder/compositions.h"
#include "formats/paddle/lower/families.h"

namespace skiff::paddle {
namespace {

float epsilon_of(const Call& c) { return static_cast<float>(c.number("epsilon", 1e-5)); }

int64_t channel_axis(const Call& c) { return channels_last(c) ? -1 : 1; }

/// A layer with trainable statistics measures each batch, in inference too.
Var normalized_by_batch(const Call& c) {
  c.overridden("Mean Variance");
  const Var x = to_channels_first(c, c.x());
  const Var channels = move_axis(x, 1, 0);
  const Var rows = unsqueeze(merge_axes(channels, 1, -1), {0});
  const Var normal = instance_norm(rows, c.optional("Scale"), c.optional("Bias"), epsilon_of(c));
  return from_channels_first(c, move_axis(reshape(normal, shape_of(channels)), 0, 1));
}

Var batch_normalization(const Call& c) {
  const bool measures = c.flag("trainable_statistics");
  // Paddle-Lite always takes the stored statistics.
  if (!c.flag("use_global_stats") && !c.program().from_lite && measures) {
    return normalized_by_batch(c);
  }
  const Var mean = c.input("Mean");
  const Var variance = c.input("Variance");
  const auto or_all = [&](std::string_view slot, double value) {
    return c.has(slot) ? c.input(slot) : filled(c.builder(), shape_of(mean), value, mean.dtype());
  };
  const Var y = batch_norm(c.x(), or_all("Scale", 1), or_all("Bias", 0), mean, variance,
                           epsilon_of(c), channel_axis(c));
  c.set("MeanOut", mean);
  c.set("VarianceOut", variance);
  return y;
}

Var layer_normalization(const Call& c) {
  const Var x = c.x();
  const int64_t axis = c.integer("begin_norm_axis", 1);
  // Paddle stores these flat, however many axes they span.
  const auto spanning = [&](std::string_view slot) {
    if (!c.has(slot)) return Var();
    const Var values = flatten(cast(c.input(slot), x.dtype()));
    return x.ranked() && axis == x.rank() - 1 ? values : reshape(values, dims(x, axis));
  };
  return c.builder().add(op::Norm{axis, epsilon_of(c)}, {x, spanning("Scale"), spanning("Bias")});
}

Var rms_normalization(const Call& c) {
  const int64_t axes = std::max<int64_t>(std::ssize(c.ints("normalized_shape")), 1);
  return c.builder().add(op::Norm{-axes, epsilon_of(c), false},
                         {c.input("x"), c.optional("scale")});
}

Var instance_normalization(const Call& c) {
  return instance_norm(c.x(), c.optional("Scale"), c.optional("Bias"), epsilon_of(c));
}

Var group_normalization(const Call& c) {
  return from_channels_first(c, group_norm(to_channels_first(c, c.x()), c.optional("Scale"),
                                           c.optional("Bias"), c.integer("groups"), epsilon_of(c)));
}

Var local_response(const Call& c) {
  const int64_t size = c.integer("n", 5);
  const auto number = [&](std::string_view name, double fallback) {
    return static_cast<float>(c.number(name, fallback));
  };
  return from_channels_first(
      c, local_response_norm(to_channels_first(c, c.x()), size, (size - 1) / 2,
                             number("alpha", 1e-4), number("beta", 0.75), number("k", 2)));
}

Var affine_channel(const Call& c) {
  const Var x = c.x();
  // Paddle's kernel takes its default layout as channels-last.
  const int64_t axis = c.text("data_layout", "AnyLayout") == "AnyLayout" ? -1 : channel_axis(c);
  return x * along_axis(c.input("Scale"), x, axis) + along_axis(c.input("Bias"), x, axis);
}

Var unit_length(const Call& c) {
  const Var squares = reduce(ReduceKind::kSum, c.x() * c.x(), {c.integer("axis", 1)}, true);
  return c.x() / square_root(squares + c.number("epsilon", 1e-10));
}

template <bool kLog>
Var softmax(const Call& c) {
  return c.builder().add(op::Softmax{c.integer("axis", -1), kLog}, {c.x()});
}

constexpr OperatorImporter kNormalization[] = {
    {"affine_channel", affine_channel},
    {"batch_norm", batch_normalization, "Y"},
    {"group_norm", group_normalization, "Y"},
    {"instance_norm", instance_normalization, "Y"},
    {"layer_norm", layer_normalization, "Y"},
    {"log_softmax", softmax<true>},
    {"lrn", local_response},
    {"norm", unit_length},
    {"rms_norm", rms_normalization, "y"},
    {"softmax", softmax<false>},
    {"sync_batch_norm", batch_normalization, "Y"},
};

}  // namespace

OperatorImporters normalization_importers() { return kNormalization; }

}  // namespace skiff::paddle
