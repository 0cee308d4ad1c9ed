// Convolutions and pooling.
#include "builder/compositions.h"
#include "formats/tflite/lower/families.h"
#include "formats/tflite/quantization.h"

namespace skiff::tflite {
namespace {

/// Every window has 0 its padding, which is SAME or VALID.
bool pads_same(const Call& call) {
  require(call.choice(0) <= 1, "the padding {} is unknown", call.choice(0));
  return call.choice(0) == 0;
}

/// The slots of its strides and dilations are given for each spatial axis.
Window window_of(const Call& call, const Shape& kernel, const Shape& strides,
                 const Shape& dilations = {}) {
  Window window = Window::of(kernel);
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    window.strides[axis] = call.integer(static_cast<int>(strides[axis]));
    if (dilations.rank() > 0)
      window.dilations[axis] = call.integer(static_cast<int>(dilations[axis]), 1);
  }
  // A single tap is never padded, and explicit padding can take in a PAD.
  if (pads_same(call) && kernel != Shape::filled(kernel.rank(), 1))
    window.padding = Window::Padding::kSameUpper;
  return window;
}

Shape kernel_of(Var filters) { return filters.type().shape.slice(2, filters.rank()); }

/// The size of the file's last axis, which a computed reshape may hide.
int64_t channels_of(const Call& call, size_t slot) {
  const int64_t channels = call.item(slot).size(-1);
  return channels != kFree || call.input(slot).shape.empty() ? channels
                                                             : call.input(slot).shape.back();
}

/// A dynamic-range layer rounds each image over its own range.
Var conv_input(const Call& call, size_t slot, bool asymmetric) {
  const Var x = call.image(slot);
  return is_hybrid(call, slot, 1) ? round_over_range(x, {1, 2, 3}, asymmetric) : x;
}

/// 1 and 2 strides, 3 activation, 4 and 5 dilations; the width comes first. Weights are OHWI.
Item conv_2d(const Call& call) {
  const Var filters = weights_of(call, 0, 1).in_order({0, 3, 1, 2});
  const int64_t groups = filters.size(1) > 0 ? channels_of(call, 0) / filters.size(1) : 1;
  const std::vector<float>& scales = call.input(1).quantization.scales;
  const bool is_per_channel =
      std::adjacent_find(scales.begin(), scales.end(), std::not_equal_to()) != scales.end();
  const op::Conv conv{window_of(call, kernel_of(filters), {2, 1}, {5, 4}), groups};
  const Var x = conv_input(call, 0, is_per_channel || groups != 1);
  return as_image(
      activated(call.builder().add(conv, {x, filters, bias_of(call, 0, 1, 2)}), call.choice(3)));
}

/// 1 and 2 strides, 4 activation, 5 and 6 dilations. Weights are 1HWO.
Item depthwise_conv_2d(const Call& call) {
  const Var filters = weights_of(call, 0, 1).in_order({3, 0, 1, 2});
  const op::Conv conv{window_of(call, kernel_of(filters), {2, 1}, {6, 5}), channels_of(call, 0)};
  const Var y =
      call.builder().add(conv, {conv_input(call, 0, true), filters, bias_of(call, 0, 1, 2)});
  return as_image(activated(y, call.choice(4)));
}

/// 1 to 3 strides, 4 activation, 5 to 7 dilations, as depth, width and height. Weights are DHWIO.
Item conv_3d(const Call& call) {
  const Var filters = call.item(1).in_order({4, 3, 0, 1, 2});
  const op::Conv conv{window_of(call, kernel_of(filters), {1, 3, 2}, {5, 7, 6})};
  const Var y = call.builder().add(conv, {call.image(0, 5), filters, bias_of(call, 0, 1, 2)});
  return as_image(activated(y, call.choice(4)));
}

/// With a free batch, the operand is computed though the sizes are known.
Var transposed_sizes(const Call& call) {
  const Var sizes = part_of(call.integers(0), 0, 1, -1);
  return sizes.constant() || !declared_sizes(call) ? sizes : declared_sizes(call);
}

/// 1 and 2 strides, 3 activation. The operands are the output's shape, OHWI weights, x and a bias.
Item transpose_conv(const Call& call) {
  const Var filters = weights_of(call, 2, 1).in_order({3, 0, 1, 2});
  const Var y = convolve_transposed(conv_input(call, 2, true), filters, bias_of(call, 2, 1, 3),
                                    window_of(call, kernel_of(filters), {2, 1}), pads_same(call),
                                    transposed_sizes(call));
  return as_image(activated(y, call.choice(3)));
}

/// As conv_3d. Weights are DHWOI.
Item conv_3d_transpose(const Call& call) {
  const Var filters = call.item(1).in_order({4, 3, 0, 1, 2});
  const Var y = convolve_transposed(call.image(2, 5), filters, bias_of(call, 2, 1, 3),
                                    window_of(call, kernel_of(filters), {1, 3, 2}, {5, 7, 6}),
                                    pads_same(call), transposed_sizes(call));
  return as_image(activated(y, call.choice(4)));
}

/// 1 and 2 strides, 3 and 4 the window, 5 activation
Var pooled(const Call& call, op::Pool::Kind kind, Var x) {
  return call.builder().add(
      op::Pool{kind, window_of(call, {call.integer(4), call.integer(3)}, {2, 1})}, {x});
}

template <op::Pool::Kind kKind>
Item pool_2d(const Call& call) {
  return as_image(activated(pooled(call, kKind, call.image(0)), call.choice(5)));
}

Item l2_pool_2d(const Call& call) {
  const Var x = call.image(0);
  return as_image(
      activated(apply(Fn::kSqrt, pooled(call, op::Pool::Kind::kAverage, x * x)), call.choice(5)));
}

/// 0 radius, 1 bias, 2 alpha, 3 beta
Item local_response(const Call& call) {
  const int64_t radius = call.integer(0);
  return as_image(local_response_norm(call.image(0), 2 * radius + 1, radius, call.number(2),
                                      call.number(3), call.number(1)));
}

constexpr OperatorImporter kWindowImporters[] = {
    {"AVERAGE_POOL_2D", pool_2d<op::Pool::Kind::kAverage>, kImages},
    {"CONV_2D", conv_2d, kImages},
    {"CONV_3D", conv_3d, kImages},
    {"CONV_3D_TRANSPOSE", conv_3d_transpose, kImages},
    {"DEPTHWISE_CONV_2D", depthwise_conv_2d, kImages},
    {"L2_POOL_2D", l2_pool_2d, kImages},
    {"LOCAL_RESPONSE_NORMALIZATION", local_response, kImages},
    {"MAX_POOL_2D", pool_2d<op::Pool::Kind::kMax>, kImages},
    {"TRANSPOSE_CONV", transpose_conv, kImages},
};

}  // namespace

Var declared_sizes(const Call& call) {
  const Shape shape(call.output().signature);
  if (shape.rank() < 3 || !shape.slice(1, shape.rank() - 1).is_fixed()) return {};
  return Integers(shape.slice(1, shape.rank() - 1)).in(call.builder());
}

// The padding is that of the convolution which takes the output's sizes to the input's.
Var convolve_transposed(Var x, Var weights, Var bias, Window window, bool pads_same, Var sizes) {
  Builder& builder = x.builder();
  window.padding = Window::Padding::kExplicit;
  const Var strides = Integers(window.strides).in(builder);
  const Var extents =
      (Integers(window.kernel).in(builder)-1) * Integers(window.dilations).in(builder) + 1;
  const Var begins =
      pads_same ? maximum((sizes - 1) / strides * strides + extents - sizes, 0) / 2 : sizes * 0;
  if (begins.constant()) {
    window.pads_begin = Shape(begins.constant().values<int64_t>());
    const op::ConvTranspose conv{.window = window,
                                 .output_size = Shape(sizes.constant().values<int64_t>())};
    return builder.add(conv, {x, weights, bias});
  }
  for (int axis = 0; axis < window.rank(); ++axis) window.pads_end[axis] = 1 - window.strides[axis];
  const Var whole = builder.add(op::ConvTranspose{window}, {x, weights, bias});
  return slice(whole, begins, begins + sizes, axes_from(whole, 2));
}

OperatorImporters window_importers() { return kWindowImporters; }

}  // namespace skiff::tflite
