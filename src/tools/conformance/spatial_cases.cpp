// Single operators on images.
#include "tools/conformance/conv_cases.h"
#include "tools/conformance/families.h"

namespace skiff::conformance {
namespace {

using Mode = op::Resize::Mode;
using PoolKind = op::Pool::Kind;
using Transform = op::Resize::Transform;

struct Floats {
  static Var input(CaseBuilder& m, const Shape& shape) { return m.input(shape); }
  static Vars layer(CaseBuilder& m, Var x, int64_t outputs, const Window& window,
                    int64_t groups = 1) {
    return {any_epilogue(m, conv(m, x, outputs, window, groups))};
  }
};

/// Enough channels and pixels for Winograd to pay.
Vars conv_winograd(CaseBuilder& m) {
  const Var x = m.image(16 + m.channels(64), 6, 30);
  const Window window = usual_window(m, 3, 1);
  return {any_epilogue(m, conv(m, x, 16 + m.channels(64), window))};
}

Vars conv_thin(CaseBuilder& m) {
  const Var x = m.image(m.channels(32), 8, 48);
  const Window window = square(m.pick({1, 3}));
  return {any_epilogue(m, conv(m, x, m.integer(1, 12), window))};
}

Vars volumes(CaseBuilder& m) {
  const Var x = m.input({m.batch(), m.channels(6), m.size(1, 6), m.size(1, 6), m.size(1, 6)});
  const Window window = any_window(m, spatial_sizes(x), 3);
  return {conv(m, x, m.channels(6), window), pool(PoolKind::kMax, x, window)};
}

Vars conv_of_computed_weights(CaseBuilder& m) {
  const Var x = m.image(m.channels(8), 3, 10);
  const Var filter = m.input_or_constant({m.channels(8), x.size(1), 3, 3});
  return {m.add(op::Conv{square(3)}, {x, filter, m.input({filter.size(0)})})};
}

Vars conv_transposed(CaseBuilder& m) {
  const int64_t groups = m.pick({1, 1, 1, 2, 5});
  const int64_t most_channels = groups == 1 ? 32 : 4;
  const Var x = m.image(groups * m.channels(most_channels), 1, 12);
  const Window window = transposed_window(m, spatial_sizes(x));
  return {
      any_epilogue(m, conv_transpose(m, x, groups * m.channels(most_channels), window, groups))};
}

Vars pools(CaseBuilder& m) {
  using Rounding = op::Pool::Rounding;
  // All negative at times, so that padding that is taken for zero wins.
  const Var x =
      m.input({m.batch(), m.channels(40), m.size(3, 20), m.size(3, 20)}, {-2, m.pick({-1.0, 2.0})});
  const op::Pool pool{
      .kind = m.in_turn({PoolKind::kMax, PoolKind::kAverage}),
      .window = m.chance() ? usual_window(m, m.integer(2, 3), m.integer(1, 2))
                           : any_window(m, spatial_sizes(x), 5),
      .rounding = m.pick({Rounding::kFloor, Rounding::kCeil, Rounding::kCeilInside}),
      .count_padding = m.chance()};
  if (pool.kind == PoolKind::kMax) m.test_case().accuracy = Accuracy::kExact;
  return {m.add(pool, {x})};
}

Vars pool_adaptive(CaseBuilder& m) {
  const Var x = m.input({m.batch(), m.channels(70), m.size(1, 30), m.size(1, 30)}, {-1, 2});
  const Shape output = m.chance() ? Shape{1, 1} : Shape{m.size(1, 7), m.size(1, 7)};
  return {m.add(op::Pool{.kind = m.pick({PoolKind::kMax, PoolKind::kAverage}),
                         .window = Window::of(output),
                         .adaptive = true},
                {x})};
}

Vars pool_with_indices(CaseBuilder& m) {
  const Var x = m.image(m.channels(8), 2, 10);
  m.test_case().accuracy = Accuracy::kExact;
  return m.builder().add_multi(op::Pool{.window = square(2, 2), .indices = true}, Vars{x});
}

Vars resizes(CaseBuilder& m) {
  const Var x = m.image(m.channels(24), 2, 16);
  const op::Resize resize = any_resize(m, m.in_turn({Mode::kNearest, Mode::kLinear}));
  if (m.chance(0.4)) return {resize_to(resize, x, {m.size(1, 40), m.size(1, 40)})};
  const float scale = m.pick({2.0F, 2.0F, 4.0F, 1.5F, 0.5F, 0.7F});
  return {resize_by(resize, x, scale, m.chance(0.8) ? scale : 1)};
}

Vars resize_unusual(CaseBuilder& m) {
  const Var x = m.image(m.channels(8), 2, 16);
  op::Resize resize = any_resize(m, m.in_turn({Mode::kCubic, Mode::kLinear, Mode::kNearest}));
  resize.float_ratio = false;
  resize.antialias = resize.mode != Mode::kNearest && m.chance();
  resize.exclude_outside = resize.mode == Mode::kCubic && m.chance();
  resize.axes = m.pick({Shape{2, 3}, Shape{2, 3}, Shape{1, 2}, Shape{3, 0}});
  Var region;
  if (m.chance(0.3)) {
    resize.transform = Transform::kCropAndResize;
    resize.extrapolation = 7;
    region = m.constant({4}, {-0.3, 1.3});
  }
  return {m.add(resize, {x, m.builder().integers({m.size(1, 20), m.size(1, 20)}), Var(), region})};
}

Vars grid_sample(CaseBuilder& m) {
  using Padding = op::GridSample::Padding;
  const Var x = m.image(m.channels(12), 1, 12);
  const op::GridSample sample{
      .mode = m.in_turn({Mode::kLinear, Mode::kNearest, Mode::kLinear, Mode::kCubic}),
      .padding = m.pick({Padding::kZeros, Padding::kBorder, Padding::kReflection}),
      .align_corners = m.chance()};
  return {m.add(sample, {x, m.input({x.size(0), m.size(1, 12), m.size(1, 12), 2}, {-1.5, 1.5})})};
}

Vars roi_align(CaseBuilder& m) {
  const Var x = m.image(m.channels(8), 4, 12);
  const int64_t boxes = m.size(1, 5);
  const Values images{0, static_cast<double>(x.size(0) - 1), DType::kInt64};
  const op::RoiAlign align{.kind = m.in_turn({op::Pool::Kind::kAverage, op::Pool::Kind::kMax}),
                           .height = 2,
                           .width = 3,
                           .samples = m.integer(0, 2),
                           .scale = m.pick({1.0F, 0.5F}),
                           .half_pixel = m.chance()};
  return {m.add(align, {relu(x), m.input({boxes, 4}, {0, 12}), m.input({boxes}, images)})};
}

constexpr Family kSpatialFamilies[] = {
    {"conv_any", conv_any<Floats>},
    {"conv_pointwise", conv_pointwise<Floats>},
    {"conv_3x3", conv_3x3<Floats>},
    {"conv_winograd", conv_winograd},
    {"conv_deep", conv_deep<Floats>},
    {"conv_stem", conv_stem<Floats>},
    {"conv_thin", conv_thin},
    {"conv_depthwise", conv_depthwise<Floats>},
    {"conv_grouped", conv_grouped<Floats>},
    {"conv_1d", conv_1d<Floats>},
    {"conv_transposed", conv_transposed},
    {"conv_of_computed_weights", conv_of_computed_weights, kOnNone},
    {"volumes", volumes, kOnNone},
    {"pool", pools},
    {"pool_adaptive", pool_adaptive},
    {"pool_with_indices", pool_with_indices, kOnNone},
    {"resize", resizes},
    {"resize_unusual", resize_unusual, kOnNone},
    {"grid_sample", grid_sample, kOnOpenCl},
    {"roi_align", roi_align, kOnOpenCl},
};

}  // namespace

std::span<const Family> spatial_families() { return kSpatialFamilies; }

}  // namespace skiff::conformance
