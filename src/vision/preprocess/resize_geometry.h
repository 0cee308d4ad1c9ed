// Where a picture lands in a model's input. Every way to resize, crop and pad comes down to two
// sizes and an offset, which also take the model's answers back to the picture.
#pragma once

#include "vision/image/geometry.h"

namespace skiff::vision {

/// docs/vision.md describes each.
enum class Fit : uint8_t {
  // The input has exactly the given size.
  kStretch,
  kCrop,
  kSquash,
  kLetterbox,
  kCorner,
  // The input follows the picture's shape.
  kRect,
  kWithin,
  kShrink,
  kArea,
  kEnlarge,
  kNone,
};

constexpr bool gives_exact_size(Fit fit) { return fit <= Fit::kCorner; }

constexpr bool is_cropped(Fit fit) { return fit == Fit::kCrop || fit == Fit::kSquash; }
constexpr bool is_centred(Fit fit) {
  return is_cropped(fit) || fit == Fit::kLetterbox || fit == Fit::kRect;
}

/// kTorchvision truncates the longer side, and takes a crop's odd margin to the even half.
enum class Rounding : uint8_t { kNearest, kUp, kDown, kTorchvision };

/// To a multiple, and at least to the first.
int round_side(double side, int multiple, Rounding rounding);

struct ResizeConfig {
  Fit fit = Fit::kNone;
  Size size;
  double crop_ratio = 1;  ///< the share of the shorter side that a crop keeps
  int multiple = 1;       ///< resized sides are rounded to a multiple of this
  int pad_multiple = 1;   ///< and then padded up to a multiple of this
  Rounding rounding = Rounding::kNearest;
};

struct ResizeGeometry {
  Size picture;
  Size resized;
  Size input;
  /// Where the resized picture starts in the input. Negative values crop it.
  int left = 0;
  int top = 0;

  Point to_picture(Point in_input) const;
  Point to_input(Point in_picture) const;
};

ResizeGeometry resize_geometry(Size picture, const ResizeConfig& resize);

}  // namespace skiff::vision
