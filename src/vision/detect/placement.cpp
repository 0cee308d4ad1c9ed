#include "vision/detect/placement.h"

#include <algorithm>

#include "vision/detect/masks.h"

namespace skiff::vision {
namespace {

Box cut_to(Size picture, Point first, Point last) {
  first = clamp_to(first, picture);
  last = clamp_to(last, picture);
  return {first.x, first.y, last.x, last.y};
}

std::vector<Keypoint> place_keypoints(std::span<const float> values, size_t size,
                                      const ResizeGeometry& geometry) {
  require(size != 0 && values.size() % size == 0,
          "the model's metadata has no kpt_shape that fits its {} numbers for key points",
          values.size());
  std::vector<Keypoint> keypoints;
  for (size_t i = 0; i < values.size(); i += size) {
    const Point at = clamp_to(geometry.to_picture({values[i], values[i + 1]}), geometry.picture);
    keypoints.push_back({at.x, at.y, size > 2 ? values[i + 2] : 1});
  }
  return keypoints;
}

/// Whether both axes were scaled alike, but for rounding to whole pixels.
bool keeps_proportions(const ResizeGeometry& geometry) {
  const Size from = geometry.picture;
  const Size to = geometry.resized;
  return std::abs(int64_t{to.width} * from.height - int64_t{to.height} * from.width) <=
         from.longer();
}

Quad place_corners(const Box& box, float angle, const ResizeGeometry& geometry) {
  const Point origin = geometry.to_picture({});
  const auto scaled = [&](Point side) { return geometry.to_picture(side) - origin; };
  const Point centre =
      geometry.to_picture(Point{box.left + box.right, box.top + box.bottom} * 0.5F);
  const Point half = Point{std::abs(box.right - box.left), std::abs(box.bottom - box.top)} * 0.5F;
  const Point direction = {std::cos(angle), std::sin(angle)};
  // Rounding must not skew a rectangle, so there it is scaled before it is turned.
  const bool is_rigid = keeps_proportions(geometry);
  const Point along = is_rigid ? direction * scaled(half).x : scaled(direction * half.x);
  const Point down = is_rigid ? perpendicular(direction) * scaled(half).y
                              : scaled(perpendicular(direction) * half.y);
  return {centre - along - down, centre + along - down, centre + along + down,
          centre - along + down};
}

Box bounds_in(Size picture, const Quad& corners) {
  const auto [left, right] = std::ranges::minmax(corners, {}, &Point::x);
  const auto [top, bottom] = std::ranges::minmax(corners, {}, &Point::y);
  return cut_to(picture, {left.x, top.y}, {right.x, bottom.y});
}

}  // namespace

Detection place_in_picture(const Candidate& candidate, const DecodeArgs& args) {
  const auto& [index, score, box, extra] = candidate;
  const ResizeGeometry& geometry = args.geometry;
  require(std::isfinite(box.left + box.top + box.right + box.bottom),
          "the model gave a box that is not finite; check the settings, or try precision fp32");
  Detection detection = {.index = index,
                         .score = score,
                         .box = cut_to(geometry.picture, geometry.to_picture({box.left, box.top}),
                                       geometry.to_picture({box.right, box.bottom}))};
  switch (args.hints.extra) {
    case Extra::kNone: break;
    case Extra::kKeypoints:
      detection.keypoints = place_keypoints(extra, args.hints.keypoint_size, geometry);
      break;
    case Extra::kMaskWeights:
      detection.mask = make_mask(prototypes_of(args.outputs), extra, detection.box, geometry);
      break;
    case Extra::kAngle:
      detection.corners = place_corners(box, extra[0], geometry);
      detection.box = bounds_in(geometry.picture, *detection.corners);
      break;
  }
  return detection;
}

}  // namespace skiff::vision
