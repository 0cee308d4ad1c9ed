#include "vision/ocr/detect/line_ink.h"

#include <algorithm>
#include <array>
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

constexpr int kStepRows = 24;

Image strip_of(const Image& image, const LineBox& box, float width, int rows) {
  return straightened(image, box.corners(), {std::max(static_cast<int>(width), 1), rows});
}

/// For each row of the box, from the top. A rule along the line has no steps along it. One across
/// it may lie at either end, so those are left out.
std::array<int, kStepRows> steps_by_row(const Image& image, const LineBox& box) {
  const LineBox inner = box.grown(-std::min(0.2F, box.aspect() / 6), 0);
  const Image strip = strip_of(image, inner, inner.aspect() * kStepRows, kStepRows);
  std::array<int, kStepRows> steps{};
  for (int y = 0; y < kStepRows; ++y) steps[y] = steepest_step(brightness_of_row(strip, y));
  return steps;
}

bool is_mostly_paper(const Image& image, const LineBox& line) {
  const std::array steps = steps_by_row(image, line);
  const int contrast = std::ranges::max(steps);
  const auto inked = std::ranges::count_if(steps, [&](int step) { return 4 * step >= contrast; });
  return 3 * inked < kStepRows;
}

bool has_too_many_strokes(const Image& image, const LineBox& line) {
  // Latin and Chinese print crosses about 3 in each height of its box, and narrow print 4.5.
  constexpr float kMostStrokes = 5.5F;
  constexpr int kRows = 5;
  const Image strip = strip_of(image, line.grown(0, -0.2F), line.width, kRows);
  int most = 0;
  for (int y = 0; y < kRows; ++y) most = std::max(most, count_strokes(brightness_of_row(strip, y)));
  return static_cast<float>(most) > kMostStrokes * line.aspect();
}

}  // namespace

bool holds_smaller_print(const Image& image, const LineBox& box) {
  const LineBox line = box.aspect() < 1 / kTallestLetter ? box.turned(1) : box;
  return has_too_many_strokes(image, line) || is_mostly_paper(image, line);
}

LineBox fitted_to_ink(const Image& image, const LineBox& box) {
  constexpr int kRows = kStepRows;
  constexpr float kHeightOverInk = 1.3F;
  const std::array steps = steps_by_row(image, box);
  // In the middle, away from the neighbouring lines, which may be bolder.
  const int contrast = *std::max_element(&steps[kRows / 3], &steps[2 * kRows / 3]);
  int top = 0;
  int bottom = kRows;
  while (4 * steps[top] < contrast) ++top;
  while (4 * steps[bottom - 1] < contrast) --bottom;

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
