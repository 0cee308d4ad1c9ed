// Rectangles, upright and turned.
#pragma once

#include "vision/image/geometry.h"

namespace skiff::vision {

/// Upright. A default one is empty, and takes the place of the first thing that it includes.
struct Bounds {
  float left = INFINITY;
  float top = INFINITY;
  float right = -INFINITY;
  float bottom = -INFINITY;

  static Bounds of(Size size) {
    return {0, 0, static_cast<float>(size.width), static_cast<float>(size.height)};
  }
  static Bounds of(const Quad& quad) {
    Bounds bounds;
    for (const Point corner : quad) bounds.include(corner);
    return bounds;
  }

  float width() const { return right - left; }
  float height() const { return bottom - top; }
  Point centre() const { return {(left + right) / 2, (top + bottom) / 2}; }
  Quad corners() const { return {{{left, top}, {right, top}, {right, bottom}, {left, bottom}}}; }
  Bounds grown(float by) const { return {left - by, top - by, right + by, bottom + by}; }
  Bounds within(const Bounds& other) const {
    return {std::max(left, other.left), std::max(top, other.top), std::min(right, other.right),
            std::min(bottom, other.bottom)};
  }
  bool contains(Point point) const {
    return point.x >= left && point.x <= right && point.y >= top && point.y <= bottom;
  }
  void include(Point point) {
    *this = {std::min(left, point.x), std::min(top, point.y), std::max(right, point.x),
             std::max(bottom, point.y)};
  }
  void include(const Bounds& other) {
    for (const Point corner : other.corners()) include(corner);
  }
};

/// A line's rectangle. Places along it are counted in its own heights, from its start.
struct LineBox {
  Point centre;
  Point along = {1, 0};  ///< a unit vector, the way that the line runs
  float width = 0;
  float height = 0;

  float aspect() const { return width / height; }
  Point at(float place) const { return centre + along * (place * height - width / 2); }
  LineBox part(float from, float to) const {
    return {at((from + to) / 2), along, (to - from) * height, height};
  }
  /// By these shares of its height, on each side.
  LineBox grown(float at_ends, float above) const {
    return {centre, along, width + 2 * at_ends * height, height + 2 * above * height};
  }
  /// The same rectangle, read in a direction that is so many quarter turns further clockwise.
  LineBox turned(int quarters) const {
    if (quarters == 0) return *this;
    return LineBox{centre, perpendicular(along), height, width}.turned(quarters - 1);
  }
  LineBox lengthwise() const { return height > width ? turned(1) : *this; }
  bool contains(Point point) const {
    return std::abs(dot(point - centre, along)) <= width / 2 &&
           std::abs(cross(point - centre, along)) <= height / 2;
  }
  Quad corners() const {
    const Point right = along * (width / 2);
    const Point down = perpendicular(along) * (height / 2);
    return {centre - right - down, centre + right - down, centre + right + down,
            centre - right + down};
  }
};

/// The box of one narrow letter is up to this much taller than wide.
inline constexpr float kTallestLetter = 2.2F;

/// The mean of directions that count as equal to their opposites.
class MeanAxis {
 public:
  void add(Point unit, float weight) {
    doubled_ = doubled_ + Point{unit.x * unit.x - unit.y * unit.y, 2 * unit.x * unit.y} * weight;
  }
  /// Rightwards, or downwards if it is steep.
  Point direction() const {
    const float angle = std::atan2(doubled_.y, doubled_.x) / 2;
    const Point unit = {std::cos(angle), std::sin(angle)};
    return -unit.y > unit.x ? unit * -1 : unit;
  }

 private:
  Point doubled_;
};

}  // namespace skiff::vision
