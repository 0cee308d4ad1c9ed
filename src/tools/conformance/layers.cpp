#include "tools/conformance/layers.h"

#include <cmath>

namespace skiff::conformance {
namespace {

Var any_bias(CaseBuilder& m, int64_t outputs) {
  return m.chance(0.8) ? m.constant({outputs}, {-0.5, 0.5}) : Var();
}

/// A shape with one value for each channel of x.
Shape per_channel(Var x) {
  if (x.rank() < 2) return {};
  Shape shape = Shape::filled(x.rank() - 1, 1);
  shape[0] = x.size(1);
  return shape;
}

}  // namespace

Window square(int64_t kernel, int64_t stride) {
  Window window = Window::of({kernel, kernel});
  window.strides = {stride, stride};
  window.pads_begin = Shape::filled(2, (kernel - 1) / 2);
  window.pads_end = Shape::filled(2, kernel / 2);
  return window;
}

Window doubling_window() {
  Window window = Window::of({2, 2});
  window.strides = {2, 2};
  return window;
}

Shape spatial_sizes(Var x) { return x.type().shape.slice(2, x.rank()); }

Window usual_window(CaseBuilder& m, int64_t kernel, int64_t stride) {
  Window window = square(kernel, stride);
  if (m.chance(0.15)) window.pads_begin = {0, 0};
  if (m.chance(0.15)) window.pads_end = {0, 0};
  if (m.chance(0.1)) {
    window.padding = m.pick({Window::Padding::kSameUpper, Window::Padding::kSameLower});
  }
  return window;
}

Window any_window(CaseBuilder& m, const Shape& sizes, int64_t most_kernel) {
  Window window = Window::of(Shape::filled(sizes.rank(), 1));
  for (int axis = 0; axis < sizes.rank(); ++axis) {
    window.kernel[axis] = m.integer(1, most_kernel);
    window.strides[axis] = m.pick({1, 1, 2, 2, 3});
    window.dilations[axis] = m.pick({1, 1, 1, 2, 3});
    const int64_t extent = window.extent(axis);
    window.pads_begin[axis] = m.integer(0, extent / 2 + 1);
    window.pads_end[axis] =
        std::max(m.integer(0, extent / 2 + 1), extent - sizes[axis] - window.pads_begin[axis]);
  }
  return window;
}

Window transposed_window(CaseBuilder& m, const Shape& sizes) {
  Window window = doubling_window();
  if (m.chance(0.7)) {
    window = any_window(m, sizes, 4);
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t most = (window.extent(axis) - 1) / 2;
      window.pads_begin[axis] = m.integer(0, most);
      window.pads_end[axis] = m.integer(1 - window.strides[axis], most);
    }
  }
  return window;
}

Shape filter_shape(int64_t first, int64_t second, const Window& window) {
  Shape shape{first, second};
  for (const int64_t size : window.kernel) shape.push_back(size);
  return shape;
}

Var weights(CaseBuilder& m, const Shape& shape, int64_t terms_in_sum) {
  const double bound = std::sqrt(5.0 / static_cast<double>(terms_in_sum));
  return m.constant(shape, {-bound, bound});
}

Var conv(CaseBuilder& m, Var x, int64_t outputs, const Window& window, int64_t groups) {
  const int64_t inputs = x.size(1) / groups;
  return m.add(
      op::Conv{window, groups},
      {x, weights(m, filter_shape(outputs, inputs, window), inputs * window.kernel.elements()),
       any_bias(m, outputs)});
}

Var pointwise(CaseBuilder& m, Var x, int64_t outputs) { return conv(m, x, outputs, square(1)); }

Var depthwise(CaseBuilder& m, Var x, const Window& window) {
  return conv(m, x, x.size(1), window, x.size(1));
}

Var conv_transpose(CaseBuilder& m, Var x, int64_t outputs, const Window& window, int64_t groups) {
  const Shape shape = filter_shape(x.size(1), outputs / groups, window);
  return m.add(op::ConvTranspose{window, groups},
               {x, weights(m, shape, x.size(1) / groups * 2), any_bias(m, outputs)});
}

Var dense(CaseBuilder& m, Var x, int64_t outputs) {
  return m.add(op::MatMul{}, {x, weights(m, {x.size(-1), outputs}, x.size(-1))}) +
         m.constant({outputs}, {-0.5, 0.5});
}

Var relu(Var x) { return maximum(x, 0); }
Var swish(Var x) { return x * apply(Fn::kSigmoid, x); }
Var hard_swish(Var x) { return x * clamp(x + 3, 0, 6) / 6; }
Var gelu(Var x) { return x * (apply(Fn::kErf, x / std::sqrt(2.0)) + 1) * 0.5; }

Var activation(CaseBuilder& m, Var x) {
  switch (m.integer(0, 11)) {
    case 0: return clamp(x, 0, 6);
    case 1: return clamp(x, -0.5, 0.75);
    case 2: return swish(x);
    case 3: return hard_swish(x);
    case 4: return gelu(x);
    case 5: return apply(Fn::kSigmoid, x);
    case 6: return apply(Fn::kTanh, x);
    case 7: return clamp(x * 0.2 + 0.5, 0, 1);
    case 8: return select(less(x, 0), x * 0.1, x);
    case 9: return select(less(x, 0), x * m.constant(per_channel(x), {-0.5, 0.5}), x);
    default: return relu(x);
  }
}

Var batch_norm(CaseBuilder& m, Var x) {
  const Var scaled = x * m.constant(per_channel(x), {0.5, 1.5});
  return scaled + m.constant(per_channel(x), {-0.5, 0.5});
}

Var any_epilogue(CaseBuilder& m, Var x) {
  const Shape shape = x.type().shape;
  if (m.chance(0.2)) x = batch_norm(m, x);
  if (m.chance(0.25)) x = x + m.input(shape);
  if (m.chance(0.6)) x = activation(m, x);
  if (m.chance(0.2)) {
    const Fn fn = m.pick({Fn::kAdd, Fn::kSub, Fn::kMul});
    x = apply(fn, m.input_or_constant(m.broadcastable(shape)), x);
  }
  return x;
}

Var pool(op::Pool::Kind kind, Var x, const Window& window) {
  return x.builder().add(op::Pool{kind, window}, {x});
}

Var global_average(Var x) { return reduce(op::Reduce::Kind::kMean, x, {2, 3}, true); }

op::Resize any_resize(CaseBuilder& m, op::Resize::Mode mode) {
  using Nearest = op::Resize::Nearest;
  using Transform = op::Resize::Transform;
  op::Resize resize{
      .mode = mode,
      .transform = m.pick({Transform::kHalfPixel, Transform::kAlignCorners, Transform::kAsymmetric,
                           Transform::kPytorchHalfPixel, Transform::kHalfPixelSymmetric}),
      .nearest = m.pick({Nearest::kRoundPreferFloor, Nearest::kRoundPreferCeil, Nearest::kFloor,
                         Nearest::kCeil})};
  resize.float_ratio = resize.transform != Transform::kHalfPixelSymmetric && m.chance(0.3);
  if (mode == op::Resize::Mode::kNearest) m.test_case().accuracy = Accuracy::kExact;
  return resize;
}

Var resize_to(const op::Resize& resize, Var x, const Shape& sizes) {
  op::Resize spatial = resize;
  spatial.axes = {2, 3};
  return x.builder().add(spatial, {x, x.builder().integers({sizes[0], sizes[1]})});
}

Var resize_by(op::Resize resize, Var x, float rows, float columns) {
  const Tensor scales = Tensor::copy_of({4}, std::array{1.0F, 1.0F, rows, columns});
  return x.builder().add(resize, {x, Var(), x.builder().constant(scales)});
}

Var squeeze_excite(CaseBuilder& m, Var x) {
  const Var squeezed = activation(m, pointwise(m, global_average(x), x.size(1) / 4 + 1));
  const Var excited = pointwise(m, squeezed, x.size(1));
  return x * (m.chance() ? apply(Fn::kSigmoid, excited) : clamp(excited * 0.2 + 0.5, 0, 1));
}

Var shuffle_channels(Var x, int64_t groups) {
  const Var split = x.builder().integers({x.size(0), groups, x.size(1) / groups});
  const Var grouped = reshape(x, concat({split, dim(x, 2), dim(x, 3)}, 0));
  return merge_axes(transpose(grouped, {0, 2, 1, 3, 4}), 1, 2);
}

Var channel_range(Var x, int64_t first, int64_t last) { return slice(x, {first}, {last}, {1}); }

Var layer_norm(CaseBuilder& m, Var x) {
  return m.add(op::Norm{}, {x, m.constant({x.size(-1)}, {0.5, 1.5}), m.constant({x.size(-1)})});
}

Var spelled_out_norm(Var x, double epsilon) {
  const Var centered = x - reduce(op::Reduce::Kind::kMean, x, {-1}, true);
  const Var variance = reduce(op::Reduce::Kind::kMean, apply(Fn::kPow, centered, 2), {-1}, true);
  return centered / apply(Fn::kSqrt, variance + epsilon);
}

}  // namespace skiff::conformance
