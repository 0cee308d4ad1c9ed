// Sizes, and arithmetic on points.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "base/error.h"
#include "skiff/vision/image.h"

namespace skiff::vision {

struct Size {
  int width = 0;
  int height = 0;

  int64_t area() const { return int64_t{width} * height; }
  int shorter() const { return std::min(width, height); }
  int longer() const { return std::max(width, height); }
  bool operator==(const Size&) const = default;
};

/// "640x480"
inline std::string to_string(Size size) { return skiff::format("{}x{}", size.width, size.height); }
inline Size size_of(const Image& image) { return {image.width(), image.height()}; }

inline Point operator+(Point a, Point b) { return {a.x + b.x, a.y + b.y}; }
inline Point operator-(Point a, Point b) { return {a.x - b.x, a.y - b.y}; }
inline Point operator*(Point a, float factor) { return {a.x * factor, a.y * factor}; }
inline float dot(Point a, Point b) { return a.x * b.x + a.y * b.y; }
/// Positive where `b` lies clockwise of `a`, on a picture whose y runs down.
inline float cross(Point a, Point b) { return a.x * b.y - a.y * b.x; }
inline float length(Point a) { return std::sqrt(dot(a, a)); }
/// A quarter turn clockwise: from a line's direction to its "down".
inline Point perpendicular(Point a) { return {-a.y, a.x}; }

inline Point clamp_to(Point point, Size size) {
  return {std::clamp(point.x, 0.0F, static_cast<float>(size.width)),
          std::clamp(point.y, 0.0F, static_cast<float>(size.height))};
}

inline float width_of(const Quad& quad) {
  return std::max(length(quad[1] - quad[0]), length(quad[2] - quad[3]));
}
inline float height_of(const Quad& quad) {
  return std::max(length(quad[3] - quad[0]), length(quad[2] - quad[1]));
}
inline Point centre_of(const Quad& quad) { return (quad[0] + quad[1] + quad[2] + quad[3]) * 0.25F; }

/// The same corners, starting `steps` further clockwise.
inline Quad starting_at(Quad quad, int steps) {
  std::rotate(quad.begin(), quad.begin() + steps, quad.end());
  return quad;
}

}  // namespace skiff::vision
