// Paddle's Resize in terms of ONNX's.
#include <algorithm>
#include <cmath>
#include <utility>

#include "base/convert.h"
#include "base/error.h"
#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "tools/onnx_writer/paddle_operators.h"

namespace skiff::tools::onnx_writer {
namespace {

using Transform = op::Resize::Transform;

template <class Test>
bool is_known_and_all(Var values, const Test& test) {
  return values.constant() && std::ranges::all_of(to_doubles(values.constant()), test);
}

bool is_power_of_two(double x) { return x > 0 && x == std::ldexp(1, std::ilogb(x)); }

/// Paddle copies an image whose sizes all stay, whatever the scales.
Var without_idle_scales(Var scales, Var before) {
  if (is_known_and_all(scales, [](double x) { return x <= 1 || x >= 2; })) return scales;
  const Var growth = apply(Fn::kAbs, apply(Fn::kFloor, before * scales) - before);
  return select(equal(reduce(op::Reduce::Kind::kMax, growth, {0}, true), 0), 1, scales);
}

/// At a tie, the rounding of a float32 ratio decides, and each engine has its own. So the file
/// computes Paddle's indices itself. The sizes are floats, one for each of `resize.axes`.
Var gather_nearest(const op::Resize& resize, Var x, Var before, Var after, Var scales) {
  const bool aligns = resize.transform == Transform::kAlignCorners;
  const auto usual = aligns ? op::Resize::Nearest::kRoundPreferCeil : op::Resize::Nearest::kFloor;
  if ((!aligns && resize.transform != Transform::kAsymmetric) || resize.nearest != usual ||
      resize.axes.rank() == 0) {
    unsupported("ONNX cannot pick the same pixels");
  }
  Var ratios = scales ? 1 / scales : before / after;
  if (aligns) ratios = (before - 1) / maximum(after - 1, 1);
  for (int i = 0; i < resize.axes.rank(); ++i) {
    const auto own = [&](Var values) { return slice(values, {i}, {i + 1}, {0}); };
    const Var at = own(ratios) * cast(iota(cast(own(after), DType::kInt64)), DType::kFloat32);
    Var pixel = apply(Fn::kFloor, at);
    if (aligns) pixel = select(less(at - pixel, 0.5), pixel, pixel + 1);
    x = take(x, cast(minimum(pixel, own(before) - 1), DType::kInt64), resize.axes[i]);
  }
  return x;
}

Var onnx_resize(op::Resize resize, Var x, Var sizes, Var scales, Var roi) {
  Builder& b = x.builder();
  if (resize.transform == Transform::kHalfPixelForNearest) {
    // Half a pixel further on, rounding down is rounding to the nearest.
    if (resize.mode != op::Resize::Mode::kNearest ||
        resize.nearest != op::Resize::Nearest::kFloor) {
      unsupported("ONNX no longer has tf_half_pixel_for_nn");
    }
    resize.transform = Transform::kHalfPixel;
    resize.nearest = op::Resize::Nearest::kRoundPreferCeil;
  }
  // Few engines know the attribute `axes`.
  if (resize.axes.rank() > 0 && x.ranked() && !roi &&
      resize.aspect == op::Resize::Aspect::kStretch) {
    Var& given = sizes ? sizes : scales;
    const Shape named = normalize_axes(std::exchange(resize.axes, {}), x.rank());
    Vars all;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      const int64_t at = std::find(named.begin(), named.end(), axis) - named.begin();
      const Var kept = sizes ? dim(x, axis) : filled(b, {1}, 1, DType::kFloat32);
      all.push_back(at < named.rank() ? slice(given, {at}, {at + 1}, {0}) : kept);
    }
    given = concat(all, 0);
  }
  return b.add(resize, {x, sizes, scales, roi});
}

}  // namespace

Var plain_resize(op::Resize resize, const Vars& in) {
  const Var x = in[0];
  if (!std::exchange(resize.float_ratio, false)) return onnx_resize(resize, x, in[1], in[2], in[3]);
  Builder& b = x.builder();
  const Var axes = resize.axes.rank() > 0 ? Integers(resize.axes).in(b) : axes_from(x, 0);
  const Var before = cast(take(shape_of(x), axes, 0), DType::kFloat32);
  const Var scales = in[1] ? Var() : without_idle_scales(in[2], before);
  const Var after = scales ? apply(Fn::kFloor, before * scales) : cast(in[1], DType::kFloat32);
  const bool aligns = resize.transform == Transform::kAlignCorners;
  if (resize.mode == op::Resize::Mode::kNearest &&
      (aligns || !is_known_and_all(scales ? scales : after / before, is_power_of_two))) {
    return gather_nearest(resize, x, before, after, scales);
  }
  if (aligns) return onnx_resize(resize, x, cast(after, DType::kInt64), Var(), in[3]);
  // An output of size 1 comes from the first cell, and not from the middle.
  if (resize.transform == Transform::kHalfPixel) resize.transform = Transform::kPytorchHalfPixel;
  if (resize.mode == op::Resize::Mode::kCubic && after.constant() &&
      !is_known_and_all(after, [](double size) { return size != 1; })) {
    unsupported("ONNX has no equal of Paddle's cubic resize to one pixel");
  }
  return onnx_resize(resize, x, in[1], scales, in[3]);
}

}  // namespace skiff::tools::onnx_writer
