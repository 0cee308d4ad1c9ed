// Fixed cases, each aimed at a fault that an inference engine has had.
#include <cmath>

#include "tools/conformance/families.h"
#include "tools/conformance/layers.h"

namespace skiff::conformance {
namespace {

using Kind = op::Reduce::Kind;

// The range of fp16.

Vars mean_whose_sum_passes_half(CaseBuilder& m) {
  const Var x = m.input_of({1, 8, 112, 112}, {10});
  return {global_average(x), pool(op::Pool::Kind::kAverage, x, Window::of({112, 112})),
          pool(op::Pool::Kind::kAverage, x, Window::of({112, 111}))};
}

Vars stored_sum_passes_half(CaseBuilder& m) {
  m.test_case().overflows_half = true;
  const Var sum = reduce(Kind::kSum, m.input_of({1, 8, 112, 112}, {10}), {2, 3}, true);
  return {sum * (1.0 / 12544)};
}

Vars square_passes_half(CaseBuilder& m) {
  m.test_case().overflows_half = true;
  const Var x = m.input_of({1, 3, 4, 4}, {300});
  const Var squared = x * x;
  return {squared * 0.001, pool(op::Pool::Kind::kMax, squared, square(2)) * 0.001};
}

/// Infinity times a weight is no longer the 3 that it should be, and the clamp makes that finite.
Vars overflow_hidden_by_clamp(CaseBuilder& m) {
  m.test_case().overflows_half = true;
  const auto scaled = [&](Var x, double weight) {
    return m.add(op::Conv{square(3)}, {x, m.constant({4, 4, 3, 3}, {weight, weight * 1.5})});
  };
  const Var large = relu(scaled(m.input({1, 4, 6, 6}, {200, 300}), 20));
  return {clamp(scaled(large, 1e-4) * 1e-3, 0, 6)};
}

Vars variance_passes_half(CaseBuilder& m) {
  m.test_case().overflows_half = true;
  const Var x = m.input_of({1, 40, 120}, {300, -300});
  return {m.add(op::Norm{}, {x}), spelled_out_norm(x, 1e-5)};
}

Vars epsilon_below_half(CaseBuilder& m) {
  m.test_case().overflows_half = true;
  const Var x = m.input_of({1, 40, 120}, {0});
  return {m.add(op::Norm{.epsilon = 1e-12F}, {x}), spelled_out_norm(x, 1e-12)};
}

Vars weights_past_half(CaseBuilder& m) {
  m.test_case().overflows_half = true;
  const Var x = m.input({1, 5, 4, 4}, {0.001, 0.002});
  return {m.add(op::Conv{square(1)}, {x, m.constant({6, 5, 1, 1}) * 1e6})};
}

Vars mask_of_lowest_float(CaseBuilder& m) {
  m.test_case().overflows_half = true;
  const Var mask = m.input_of({1, 1, 9}, {0, 1, 0}) * -3.4e38;
  return {m.add(op::Softmax{}, {m.input({2, 5, 9}) + mask}),
          m.add(op::Softmax{}, {m.input_of({3, 7}, {1, -HUGE_VAL, 0, 2})})};
}

Vars nan_survives_activations(CaseBuilder& m) {
  m.test_case().overflows_half = true;
  const Var x = m.input_of({1, 1, 3, 5}, {1, -2, NAN, 7, 0.5, -0.25, 3});
  const Var y = pointwise(m, x, 5);
  return {relu(x), clamp(y, 0, 6), relu(pointwise(m, x, 3)),
          hard_swish(depthwise(m, x, square(1)))};
}

Vars activations_of_large_values(CaseBuilder& m) {
  m.test_case().accuracy = Accuracy::kPointwise;
  const Var x = m.input_of({1, 1, 3, 5}, {20, -20, 100, -100, 1e3, -1e3, 3e4, -3e4});
  const auto doubled = [&] {
    return m.add(op::Conv{square(1)}, {x, m.constant({5, 1, 1, 1}, {2, 2})});
  };
  return {swish(doubled()), gelu(doubled()), apply(Fn::kTanh, doubled()), hard_swish(doubled())};
}

// Four-channel packing, and a device's limits.

Vars padding_lanes_stay_zero(CaseBuilder& m) {
  const Var a = m.input({1, 3, 4, 4}, {1, 2});
  const Var b = m.input({1, 3, 4, 4}, {1, 2});
  Vars outputs;
  for (const Var x : {a / b, apply(Fn::kLog, a), 1 / apply(Fn::kSqrt, a), 1 / b}) {
    outputs.push_back(pointwise(m, x, 4));
  }
  return outputs;
}

Vars concat_of_odd_channels(CaseBuilder& m) {
  m.test_case().accuracy = Accuracy::kExact;
  const Var joined =
      concat({-m.input({1, 3, 5, 7}), -m.input({1, 2, 5, 7}), -m.input({1, 6, 5, 7})}, 1);
  return {joined, -channel_range(joined, 0, 3), -channel_range(joined, 3, 5),
          -channel_range(joined, 5, 11)};
}

Vars concat_on_other_axes(CaseBuilder& m) {
  m.test_case().accuracy = Accuracy::kExact;
  const Vars parts{-m.input({1, 5, 5, 7}), -m.input({1, 5, 5, 7})};
  return {concat(parts, 0), concat(parts, 2), concat(parts, 3)};
}

Vars wider_than_an_image(CaseBuilder& m) { return {pointwise(m, m.input({1, 256, 4, 512}), 16)}; }

Vars taller_than_an_image(CaseBuilder& m) {
  m.test_case().accuracy = Accuracy::kExact;
  return {relu(m.input({1, 4, 20000, 2}))};
}

Vars across_the_image_limit(CaseBuilder& m) {
  m.test_case().max_image_size = 64;
  const Var fits = relu(conv(m, m.input({1, 4, 6, 20}), 8, square(3)));
  const Var too_wide = relu(pointwise(m, fits, 20));
  return {pointwise(m, depthwise(m, too_wide, square(3)), 8) + fits};
}

/// Two tensors of one size and different proportions are candidates for the same memory.
Vars memory_reuse_across_proportions(CaseBuilder& m) {
  Var x = m.input({1, 32, 112, 112});
  x = relu(depthwise(m, x, square(3)));
  x = relu(depthwise(m, relu(pointwise(m, x, 32)), square(3, 2)));
  return {relu(depthwise(m, relu(pointwise(m, x, 128)), square(3)))};
}

template <int64_t kLimit>
Vars work_group_limit(CaseBuilder& m) {
  m.test_case().max_work_group_size = kLimit;
  const Var logits = dense(m, m.input({1, 1024}), 1000);
  return {logits, m.add(op::Softmax{}, {logits})};
}

// What operators mean.

Vars depthwise_with_uneven_padding(CaseBuilder& m) {
  const Var x = m.input({1, 6, 8, 8});
  Window three = square(3, 2);
  three.pads_begin = {0, 0};
  Window five = square(5, 2);
  five.pads_begin = {1, 1};
  Window dilated = square(3);
  dilated.dilations = {1, 2};
  return {depthwise(m, x, three), depthwise(m, x, five), depthwise(m, x, dilated)};
}

Vars resize_86_to_256(CaseBuilder& m) {
  const Var x = m.input({1, 1, 86, 86});
  const op::Resize linear{.mode = op::Resize::Mode::kLinear};
  return {resize_to(linear, x, {256, 256}), resize_by(linear, x, 256.0F / 86, 256.0F / 86)};
}

Vars nearest_pixel_conventions(CaseBuilder& m) {
  m.test_case().accuracy = Accuracy::kExact;
  const Var x = m.input({1, 1, 1, 26});
  const op::Resize asymmetric{.transform = op::Resize::Transform::kAsymmetric,
                              .nearest = op::Resize::Nearest::kFloor};
  return {resize_to({.nearest = op::Resize::Nearest::kRoundPreferCeil}, x, {1, 64}),
          resize_to(asymmetric, x, {1, 64})};
}

Vars last_window_without_input(CaseBuilder& m) {
  const Var x = m.input({1, 1, 5, 5}, {-2, -1});
  Window window = square(2, 2);
  window.pads_begin = {1, 1};
  Vars outputs;
  for (const auto rounding : {op::Pool::Rounding::kCeilInside, op::Pool::Rounding::kCeil}) {
    for (const auto kind : {op::Pool::Kind::kMax, op::Pool::Kind::kAverage}) {
      outputs.push_back(m.add(op::Pool{kind, window, rounding}, {x}));
    }
  }
  return outputs;
}

Vars transposed_conv_with_output_size(CaseBuilder& m) {
  const Var x = m.input({1, 3, 5, 5});
  Window window = square(3, 2);
  window.pads_end = {0, 0};
  return {m.add(op::ConvTranspose{window, 1, {10, 10}}, {x, m.constant({3, 2, 3, 3})}),
          m.add(op::ConvTranspose{window, 3, {10, 10}}, {x, m.constant({3, 1, 3, 3})})};
}

/// The first image has no detection. With the higher threshold, neither has.
Vars nms_without_detections(CaseBuilder& m) {
  m.test_case().accuracy = Accuracy::kExact;
  Builder& b = m.builder();
  const Var boxes = m.input({2, 10, 4}, {0, 20});
  const Var scores = concat({m.input({1, 3, 10}, {0, 0.4}), m.input({1, 3, 10}, {0, 1})}, 0);
  Vars outputs;
  for (const double threshold : {0.5, 2.0}) {
    const Var rows =
        m.add(op::Nms{}, {boxes, scores, b.integers({10}), b.scalar(0.3), b.scalar(threshold)});
    outputs.push_back(concat({channel_range(rows, 2, 3), channel_range(rows, 0, 1)}, 1));
  }
  return outputs;
}

Vars work_after_a_dynamic_size(CaseBuilder& m) {
  const Var x = pointwise(m, m.input({1, 3, 4, 9}), 5);
  const Var kept = m.add(op::NonZero{}, {m.input({9}, {0, 1, DType::kBool})});
  return {relu(take(x, squeeze(kept, {0}), 3))};
}

constexpr Family fixed(std::string_view name, Vars (*make)(CaseBuilder&), Native native = kOnAll) {
  return {name, make, native, Family::kFixed};
}

constexpr Family large(std::string_view name, Vars (*make)(CaseBuilder&)) {
  return {name, make, kOnAll, Family::kFixedLarge};
}

constexpr Family kNamedFamilies[] = {
    large("mean_whose_sum_passes_half", mean_whose_sum_passes_half),
    large("stored_sum_passes_half", stored_sum_passes_half),
    fixed("square_passes_half", square_passes_half),
    fixed("overflow_hidden_by_clamp", overflow_hidden_by_clamp),
    fixed("variance_passes_half", variance_passes_half),
    fixed("epsilon_below_half", epsilon_below_half),
    fixed("weights_past_half", weights_past_half),
    fixed("mask_of_lowest_float", mask_of_lowest_float),
    fixed("nan_survives_activations", nan_survives_activations),
    fixed("activations_of_large_values", activations_of_large_values),
    fixed("padding_lanes_stay_zero", padding_lanes_stay_zero),
    fixed("concat_of_odd_channels", concat_of_odd_channels),
    fixed("concat_on_other_axes", concat_on_other_axes),
    large("wider_than_an_image", wider_than_an_image),
    large("taller_than_an_image", taller_than_an_image),
    fixed("across_the_image_limit", across_the_image_limit),
    large("memory_reuse_across_proportions", memory_reuse_across_proportions),
    large("work_group_limit_288", work_group_limit<288>),
    large("work_group_limit_64", work_group_limit<64>),
    large("work_group_limit_1", work_group_limit<1>),
    fixed("depthwise_with_uneven_padding", depthwise_with_uneven_padding),
    large("resize_86_to_256", resize_86_to_256),
    fixed("nearest_pixel_conventions", nearest_pixel_conventions),
    fixed("last_window_without_input", last_window_without_input),
    fixed("transposed_conv_with_output_size", transposed_conv_with_output_size),
    fixed("nms_without_detections", nms_without_detections, kOnNone),
    fixed("work_after_a_dynamic_size", work_after_a_dynamic_size, kOnNone),
};

}  // namespace

std::span<const Family> named_families() { return kNamedFamilies; }

}  // namespace skiff::conformance
