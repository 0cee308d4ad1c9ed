// Resizing. LiteRT works out positions in float32, or for integers in ten bits of fraction. Where
// that reads other pixels than op::Resize would, the pixels are gathered at LiteRT's positions.
#include <cmath>

#include "formats/tflite/lower/families.h"

namespace skiff::tflite {
namespace {

using Transform = op::Resize::Transform;

struct Resizing {
  bool aligns_corners;
  bool has_half_pixels;
  Var sizes;  ///< int64 [2]

  Transform transform() const {
    require(!aligns_corners || !has_half_pixels,
            "it has both align_corners and half_pixel_centers");
    return aligns_corners    ? Transform::kAlignCorners
           : has_half_pixels ? Transform::kHalfPixel
                             : Transform::kAsymmetric;
  }

  /// The new size of the file's axis 1 or 2; 0 unless both it and the old one are known.
  int64_t known_size(const Item& x, int axis) const {
    const Tensor known = sizes.constant();
    if (!known || known.elements() != 2 || x.size(1) <= 0 || x.size(2) <= 0) return 0;
    const auto [least, most] =
        std::minmax({known.values<int64_t>()[0], known.values<int64_t>()[1]});
    return least > 0 && most <= kMaxCheckedSize ? known.values<int64_t>()[axis - 1] : 0;
  }

  /// The step from one output to the next is this fraction.
  std::pair<int64_t, int64_t> step(int64_t input, int64_t output) const {
    return aligns_corners && output > 1 ? std::pair(input - 1, output - 1)
                                        : std::pair(input, output);
  }

  static constexpr int64_t kMaxCheckedSize = 1 << 16;
};

Item resized(const Call& call, op::Resize resize, Var sizes) {
  resize.axes = {2, 3};
  return as_image(call.builder().add(resize, {call.image(0), sizes}));
}

/// With half pixels.
Ints nearest_pixels(int64_t input, int64_t output) {
  const float step = static_cast<float>(input) / static_cast<float>(output);
  Ints pixels;
  for (int64_t i = 0; i < output; ++i) {
    pixels.push_back(
        std::min(static_cast<int64_t>((static_cast<float>(i) + 0.5F) * step), input - 1));
  }
  return pixels;
}

/// 0 align corners, 1 half pixels
Item resize_nearest(const Call& call) {
  const Resizing how{call.flag(0), call.flag(1), call.integers(1)};
  op::Resize resize{.transform = how.transform(), .nearest = op::Resize::Nearest::kFloor};
  if (how.aligns_corners) resize.nearest = op::Resize::Nearest::kRoundPreferCeil;
  resize.float_ratio = !how.has_half_pixels;
  if (!how.has_half_pixels) return resized(call, resize, how.sizes);

  const Item& x = call.item(0);
  const auto pixels = [&](int axis) {
    return nearest_pixels(x.size(axis), how.known_size(x, axis));
  };
  bool is_exact = true;
  for (const int axis : {1, 2}) {
    int64_t doubled = 1;
    for (const int64_t pixel : pixels(axis)) {
      is_exact = is_exact && pixel == doubled * x.size(axis) / (2 * how.known_size(x, axis));
      doubled += 2;
    }
  }
  resize.transform = Transform::kHalfPixelForNearest;
  if (is_exact) return resized(call, resize, how.sizes);
  return {take(take(call[0], call.builder().integers(pixels(1)), 1),
               call.builder().integers(pixels(2)), 2)};
}

/// Interpolates along one of the file's axes, at these distances between outputs.
Var interpolate(Var x, int axis, int64_t size, double first, double step) {
  const Var steps = cast(iota(x.builder().integers({size})), DType::kFloat64);
  const auto last = static_cast<double>(x.size(axis) - 1);
  const Var positions = clamp(steps * step + first, 0, last);
  const Var before = apply(Fn::kFloor, positions);
  const auto pixels = [&](Var at) { return take(x, cast(minimum(at, last), DType::kInt32), axis); };
  const Var low = pixels(before);
  return low +
         (pixels(before + 1) - low) * along_axis(cast(positions - before, x.dtype()), x, axis);
}

/// 2 align corners, 3 half pixels
Item resize_bilinear(const Call& call) {
  const Resizing how{call.flag(2), call.flag(3), call.integers(1)};
  const op::Resize resize{.mode = op::Resize::Mode::kLinear, .transform = how.transform()};
  const Item& x = call.item(0);
  // The integer kernels weigh pixels in units of 1/128.
  const auto is_exact = [&](int axis) {
    const auto [rise, run] = how.step(x.size(axis), how.known_size(x, axis));
    return run == 0 || rise * (how.has_half_pixels ? 64 : 128) % run == 0;
  };
  if (!call.input(0).is_quantized() || (is_exact(1) && is_exact(2)))
    return resized(call, resize, how.sizes);

  constexpr double kUnit = 1024;
  Var y = call[0];
  for (const int axis : {1, 2}) {
    const auto [rise, run] = how.step(x.size(axis), how.known_size(x, axis));
    double step = static_cast<double>(rise) / static_cast<double>(run);
    double half = step / 2;
    if (call.input(0).dtype() != DType::kUInt8) {
      step = std::round(step * kUnit) / kUnit;
      half = std::floor(step * kUnit / 2) / kUnit;
    }
    y = interpolate(y, axis, how.known_size(x, axis), how.has_half_pixels ? half - 0.5 : 0, step);
  }
  return {y};
}

constexpr OperatorImporter kResizeImporters[] = {
    {"RESIZE_BILINEAR", resize_bilinear, kImages},
    {"RESIZE_NEAREST_NEIGHBOR", resize_nearest, kImages | kCopies},
};

}  // namespace

OperatorImporters resize_importers() { return kResizeImporters; }

}  // namespace skiff::tflite
