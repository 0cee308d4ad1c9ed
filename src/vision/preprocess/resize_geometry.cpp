#include "vision/preprocess/resize_geometry.h"

#include <algorithm>
#include <cmath>

#include "base/math.h"

namespace skiff::vision {
namespace {

/// 400 MB of floats, before the model's own activations.
constexpr int64_t kMaxInputPixels = int64_t{1} << 25;
/// kEnlarge keeps the longer side within this, as PaddleOCR does.
constexpr double kMaxEnlargedSide = 4000;

double ratio(int a, int b) { return static_cast<double>(a) / b; }

double scale_for(Size picture, const ResizeConfig& resize) {
  const Size size = resize.size;
  const double across = ratio(size.width, picture.width);
  const double down = ratio(size.height, picture.height);
  const double shorter = ratio(size.shorter(), picture.shorter());
  const double within = std::min(shorter, ratio(size.longer(), picture.longer()));
  // A strip that was shrunk to a few rows and stretched back to `multiple` would show nothing.
  const double least_for_strip =
      resize.multiple > 1 ? ratio(resize.multiple, picture.shorter()) : 0;
  switch (resize.fit) {
    case Fit::kCrop: return std::max(across, down) / resize.crop_ratio;
    case Fit::kLetterbox:
    case Fit::kRect:
    case Fit::kCorner: return std::min(across, down);
    case Fit::kWithin: return within;
    case Fit::kShrink: return std::min(std::max(within, least_for_strip), 1.0);
    case Fit::kArea: return std::min(std::sqrt(across * down), 1.0);
    case Fit::kEnlarge:
      return std::max(std::min(std::max(shorter, 1.0), kMaxEnlargedSide / picture.longer()),
                      std::min(least_for_strip, 1.0));
    default: return 1;
  }
}

}  // namespace

int round_side(double side, int multiple, Rounding rounding) {
  // Ties go to even, as in Python, where the toolkits compute these sizes.
  side = std::min(side, 1e9);
  const double count = rounding == Rounding::kUp     ? std::ceil(std::nearbyint(side) / multiple)
                       : rounding == Rounding::kDown ? std::floor((side + 1e-6) / multiple)
                                                     : std::nearbyint(side / multiple);
  return std::max(static_cast<int>(count), 1) * multiple;
}

ResizeGeometry resize_geometry(Size picture, const ResizeConfig& resize) {
  const bool as_torchvision = resize.rounding == Rounding::kTorchvision;
  const auto scaled = [&](Size size, double scale) {
    const auto rounded = [&](int side) {
      const bool truncates = as_torchvision && side > size.shorter();
      return round_side(side * scale, resize.multiple,
                        truncates ? Rounding::kDown : resize.rounding);
    };
    return Size{rounded(size.width), rounded(size.height)};
  };
  const Size resized = resize.fit == Fit::kStretch  ? resize.size
                       : resize.fit == Fit::kSquash ? scaled(resize.size, 1 / resize.crop_ratio)
                                                    : scaled(picture, scale_for(picture, resize));
  const Size unpadded = gives_exact_size(resize.fit) ? resize.size : resized;
  const Size input = {static_cast<int>(round_up(unpadded.width, resize.pad_multiple)),
                      static_cast<int>(round_up(unpadded.height, resize.pad_multiple))};
  require(input.area() <= kMaxInputPixels,
          "the model's input would be {}, past the limit of {} pixels; set a smaller size", input,
          kMaxInputPixels);
  if (!is_centred(resize.fit)) return {picture, resized, input};
  const auto half = [&](int margin) {
    return as_torchvision ? static_cast<int>(std::nearbyint(margin / 2.0)) : margin / 2;
  };
  return {picture, resized, input, half(input.width - resized.width),
          half(input.height - resized.height)};
}

Point ResizeGeometry::to_picture(Point in_input) const {
  return {static_cast<float>((double{in_input.x} - left) * ratio(picture.width, resized.width)),
          static_cast<float>((double{in_input.y} - top) * ratio(picture.height, resized.height))};
}

Point ResizeGeometry::to_input(Point in_picture) const {
  return {static_cast<float>(in_picture.x * ratio(resized.width, picture.width) + left),
          static_cast<float>(in_picture.y * ratio(resized.height, picture.height) + top)};
}

}  // namespace skiff::vision
