#include "vision/ocr/layout/upright.h"

#include <algorithm>

namespace skiff::vision {
namespace {

Point run_of(const TextLine& line) { return line.corners[1] - line.corners[0]; }

Point mean_direction(const std::vector<TextLine>& lines) {
  Point sum = {};
  for (const TextLine& line : lines) sum = sum + run_of(line);
  return length(sum) > 0 ? sum * (1 / length(sum)) : Point{1, 0};
}

/// In a photo the lines fan out, so their slope is a straight function of their depth.
struct Fan {
  Point middle;
  float slope = 0;
  float change = 0;

  float depth_of(Point point) const {
    const auto [x, y] = point - middle;
    return y - x * (slope + change * y);
  }
};

/// By least squares. A line's slope is the surer, the longer it is.
Fan fit_fan(const std::vector<LineBox>& boxes) {
  Fan fan;
  float total = 1e-6F;
  for (const LineBox& box : boxes) total += box.width * box.width;
  for (const LineBox& box : boxes)
    fan.middle = fan.middle + box.centre * (box.width * box.width / total);
  float spread = 1;
  for (const LineBox& box : boxes) {
    const float share = box.width * box.width / total;
    const float depth = box.centre.y - fan.middle.y;
    fan.slope += share * box.along.y;
    fan.change += share * box.along.y * depth;
    // The second term holds the fit back where all lines are at about one depth.
    spread += share * (depth * depth + box.width * box.width / 64);
  }
  fan.change /= spread;
  return fan;
}

/// It grows with each line that is level with the next.
float levelness(const std::vector<LineBox>& boxes, const Fan& fan, float height) {
  std::vector<float> depths;
  for (const LineBox& box : boxes) depths.push_back(fan.depth_of(box.centre));
  std::ranges::sort(depths);
  float sum = 0;
  for (size_t i = 1; i < depths.size(); ++i) {
    sum += std::max(1 - 2 * (depths[i] - depths[i - 1]) / height, 0.0F);
  }
  return sum;
}

/// A table's cells are too short to give its slope well enough for a price to find its item. Within
/// what they leave open, this takes the slope at which most of them are level with others.
Fan levelled(const std::vector<LineBox>& boxes, const Fan& fitted) {
  constexpr int kSteps = 8;
  std::vector<float> heights;
  float longest = 1;
  for (const LineBox& box : boxes) {
    heights.push_back(box.height);
    longest = std::max(longest, box.width);
  }
  const float height = std::max(median_of(std::move(heights)), 1.0F);
  const float step = std::min(0.25F * height / longest, 0.03F) / kSteps;
  Fan best = fitted;
  float most = levelness(boxes, fitted, height);
  for (int steps = -kSteps; steps <= kSteps; ++steps) {
    for (const float share : {0.0F, 0.5F, 1.0F, 1.5F}) {
      const Fan other = {fitted.middle, fitted.slope + step * static_cast<float>(steps),
                         share * fitted.change};
      // One pair of lines is not enough to go against the fit.
      const float gain =
          levelness(boxes, other, height) - 0.1F * static_cast<float>(std::abs(steps));
      if (gain > most) best = other;
      most = std::max(most, gain);
    }
  }
  return best;
}

/// Single words, such as prices, count for neither direction.
bool is_read_from_right(const std::vector<TextLine>& lines) {
  float lead = 0;
  for (const TextLine& line : lines) {
    if (line.right_to_left) lead += length(run_of(line));
    if (!line.right_to_left && line.words.size() > 1) lead -= length(run_of(line));
  }
  return lead > 0;
}

}  // namespace

std::vector<TextLine> take_parallel_lines(std::vector<TextLine>& lines) {
  constexpr float kCosineOf30Degrees = 0.866F;
  const Point mean = mean_direction(lines);
  const Point main = run_of(*std::ranges::max_element(
      lines, {}, [&](const TextLine& line) { return dot(run_of(line), mean); }));
  const auto across = std::stable_partition(lines.begin(), lines.end(), [&](const TextLine& line) {
    return dot(run_of(line), main) >= kCosineOf30Degrees * length(run_of(line)) * length(main);
  });
  std::vector<TextLine> parallel(lines.begin(), across);
  lines.erase(lines.begin(), across);
  return parallel;
}

PlacedLines place_upright(const std::vector<TextLine>& lines) {
  const Point along = mean_direction(lines);
  const auto turned = [&](Point point) { return Point{dot(along, point), cross(along, point)}; };
  std::vector<LineBox> boxes;
  for (const TextLine& line : lines) {
    const float width = std::max(width_of(line.corners), 1e-3F);
    boxes.push_back({turned(centre_of(line.corners)), turned(run_of(line)) * (1 / width), width,
                     height_of(line.corners)});
  }
  const Fan fitted = fit_fan(boxes);
  const Fan fan = levelled(boxes, fitted);
  const float forwards = is_read_from_right(lines) ? -1 : 1;
  PlacedLines placed;
  for (const auto& [centre, direction, width, height] : boxes) {
    const float x = forwards * (centre.x + fitted.slope * centre.y);
    const float y = fan.depth_of(centre);
    placed.push_back(
        {{x - width / 2, y - height / 2, x + width / 2, y + height / 2}, &lines[placed.size()]});
  }
  return placed;
}

}  // namespace skiff::vision
