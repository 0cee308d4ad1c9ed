#include "vision/ocr/detect/line_ink.h"

#include <algorithm>
#include <span>
#include <vector>

#include "vision/image/storage.h"

namespace skiff::vision {
namespace {

/// Each pixel is the sum of its channels.
std::vector<int> brightness_of_row(const Image& strip, int y) {
  std::vector<uint8_t> rgb(size_t{3} * strip.width());
  strip.storage().read_rgb(0, y, strip.width(), rgb.data());
  std::vector<int> row(strip.width());
  for (size_t x = 0; x < row.size(); ++x) row[x] = rgb[3 * x] + rgb[3 * x + 1] + rgb[3 * x + 2];
  return row;
}

/// The times that it rises by a third of its range, after falling by as much.
int count_strokes(const std::vector<int>& row) {
  const auto [darkest, lightest] = std::ranges::minmax(row);
  const int swing = std::max((lightest - darkest) / 3, 60);
  int strokes = 0;
  int extreme = row[0];
  bool is_rising = true;
  for (const int level : row) {
    const int back = is_rising ? extreme - level : level - extreme;
    if (back < 0 || back > swing) extreme = level;
    if (back > swing) is_rising = !is_rising;
    if (back > swing && is_rising) ++strokes;
  }
  return strokes;
}

int steepest_step(const std::vector<int>& row) {
  int steepest = 0;
  for (size_t x = 2; x < row.size(); ++x) {
    steepest = std::max(steepest, std::abs(row[x] - row[x - 2]));
  }
  return steepest;
}

Image strip_of(const Image& image, const LineBox& box, float width, int rows) {
  return straightened(image, box.corners(), {std::max(static_cast<int>(width), 1), rows});
}

}  // namespace

bool holds_smaller_print(const Image& image, const LineBox& box) {
  // Latin and Chinese print crosses about 3 strokes in each height of its box, and narrow
  // print 4.5.
  constexpr float kMostStrokes = 5.5F;
  constexpr int kRows = 5;
  const LineBox line = box.lengthwise();
  const Image strip = strip_of(image, line.grown(0, -0.2F), line.width, kRows);
  int most = 0;
  for (int y = 0; y < kRows; ++y) most = std::max(most, count_strokes(brightness_of_row(strip, y)));
  return static_cast<float>(most) > kMostStrokes * line.aspect();
}

LineBox fitted_to_ink(const Image& image, const LineBox& box) {
  constexpr int kRows = 24;
  constexpr float kHeightOverInk = 1.3F;
  // A rule along the line has no steps along it. One across it may lie at either end.
  const LineBox inner = box.grown(-std::min(0.2F, box.aspect() / 6), 0);
  const Image strip = strip_of(image, inner, inner.aspect() * kRows, kRows);
  std::vector<int> steps(kRows, -1);  // measured on demand: most boxes need few of their rows
  const auto step_in = [&](int y) {
    return steps[y] >= 0 ? steps[y] : steps[y] = steepest_step(brightness_of_row(strip, y));
  };
  const int contrast = std::max({step_in(kRows / 3), step_in(kRows / 2), step_in(2 * kRows / 3)});
  int top = 0;
  int bottom = kRows;
  while (4 * step_in(top) < contrast) ++top;
  while (4 * step_in(bottom - 1) < contrast) --bottom;

  const float ink = static_cast<float>(bottom - top) / kRows;
  const float share = std::clamp(kHeightOverInk * ink, 0.5F, 1.0F);
  // It stays within the box.
  const float room = (1 - share) / 2;
  const float shift =
      std::clamp(static_cast<float>(top + bottom) / (2 * kRows) - 0.5F, -room, room);
  return {box.centre + perpendicular(box.along) * (shift * box.height), box.along, box.width,
          share * box.height};
}

}  // namespace skiff::vision
