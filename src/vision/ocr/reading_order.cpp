#include "vision/ocr/reading_order.h"

#include <algorithm>

#include "vision/image/geometry.h"

namespace skiff::vision {
namespace {

/// The direction in which most of the text runs, as a unit vector.
Point page_direction(const std::vector<TextLine>& lines) {
  const auto run_of = [](const TextLine& line) { return line.corners[1] - line.corners[0]; };
  Point rough = {};
  for (const TextLine& line : lines) rough = rough + run_of(line);
  // Again without the lines that go another way, such as a note up the margin.
  constexpr float kCosineOf30Degrees = 0.866F;
  Point fine = {};
  for (const TextLine& line : lines) {
    const Point run = run_of(line);
    if (dot(run, rough) > kCosineOf30Degrees * length(run) * length(rough)) fine = fine + run;
  }
  return length(fine) > 0 ? fine * (1 / length(fine)) : Point{1, 0};
}

}  // namespace

void sort_for_reading(std::vector<TextLine>& lines) {
  const Point along = page_direction(lines);
  const auto position = [](Point axis) {
    return [axis](const TextLine& line) { return dot(centre_of(line.corners), axis); };
  };
  const auto by = [](auto key) {
    return [key](const TextLine& a, const TextLine& b) { return key(a) < key(b); };
  };
  const auto depth = position(perpendicular(along));
  std::stable_sort(lines.begin(), lines.end(), by(depth));
  for (auto first = lines.begin(); first != lines.end();) {
    const auto end = std::find_if(first + 1, lines.end(), [&](const TextLine& line) {
      const float height = std::min(height_of(first->corners), height_of(line.corners));
      return depth(line) - depth(*first) > height / 2;
    });
    std::stable_sort(first, end, by(position(along)));
    first = end;
  }
}

}  // namespace skiff::vision
