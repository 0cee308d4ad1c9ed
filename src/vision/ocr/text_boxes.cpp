#include "vision/ocr/text_boxes.h"

#include <algorithm>
#include <numeric>

namespace skiff::vision {
namespace {

/// Thinner blobs are specks.
constexpr float kLeastSide = 3;

/// Pixels of one row, from `left` to `right` inclusive.
struct PixelRun {
  int y;
  int left;
  int right;
};

/// In rows from the top, and from left to right.
std::vector<PixelRun> find_runs(std::span<const float> map, Size size,
                                const TextBoxConfig& config) {
  std::vector<PixelRun> runs;
  for (int y = 0; y < size.height; ++y) {
    const float* row = &map[int64_t{y} * size.width];
    const float* above = config.dilate && y > 0 ? row - size.width : row;
    const auto is_text = [&](int x) { return std::max(row[x], above[x]) > config.threshold; };
    for (int x = 0; x < size.width; ++x) {
      if (!is_text(x)) continue;
      const int left = x;
      while (x < size.width && is_text(x)) ++x;
      const int right = std::min(config.dilate ? x : x - 1, size.width - 1);
      if (!runs.empty() && runs.back().y == y && runs.back().right + 1 == left) {
        runs.back().right = right;
      } else {
        runs.push_back({y, left, right});
      }
    }
  }
  return runs;
}

/// Joins the runs that touch, diagonally too. A blob is the ends of its runs, in their order.
std::vector<std::vector<Point>> find_blobs(const std::vector<PixelRun>& runs) {
  std::vector<size_t> parent(runs.size());
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](size_t run) {
    while (parent[run] != run) run = parent[run] = parent[parent[run]];
    return run;
  };
  size_t first_above = 0;
  for (size_t i = 0; i < runs.size(); ++i) {
    const PixelRun& run = runs[i];
    const auto is_passed = [&](const PixelRun& other) {
      return other.y < run.y - 1 || (other.y == run.y - 1 && other.right < run.left - 1);
    };
    while (is_passed(runs[first_above])) ++first_above;
    for (size_t j = first_above; runs[j].y < run.y && runs[j].left <= run.right + 1; ++j) {
      parent[root(j)] = root(i);
    }
  }

  std::vector<std::vector<Point>> blobs(runs.size());
  for (size_t i = 0; i < runs.size(); ++i) {
    for (const int x : {runs[i].left, runs[i].right}) {
      blobs[root(i)].push_back({static_cast<float>(x), static_cast<float>(runs[i].y)});
    }
  }
  std::erase_if(blobs, [](const std::vector<Point>& blob) { return blob.empty(); });
  return blobs;
}

/// Andrew's monotone chain, for points sorted by y and then x.
std::vector<Point> convex_hull(std::vector<Point> points) {
  std::vector<Point> hull;
  for (int side = 0; side < 2; ++side) {
    const size_t start = hull.size();
    for (const Point point : points) {
      while (hull.size() >= start + 2 &&
             cross(hull.back() - hull[hull.size() - 2], point - hull.back()) <= 0) {
        hull.pop_back();
      }
      hull.push_back(point);
    }
    hull.pop_back();  // the other side starts there
    std::reverse(points.begin(), points.end());
  }
  return hull;
}

struct Rectangle {
  Point centre;
  Point along = {1, 0};  ///< a unit vector, within 45 degrees of rightwards
  float width = 0;
  float height = 0;

  Quad corners() const {
    const Point right = along * (width / 2);
    const Point down = perpendicular(along) * (height / 2);
    return {centre - right - down, centre + right - down, centre + right + down,
            centre - right + down};
  }
};

Rectangle enclose(const std::vector<Point>& hull, Point along) {
  if (std::abs(along.y) > std::abs(along.x)) along = perpendicular(along);
  if (along.x < 0) along = along * -1;
  const Point down = perpendicular(along);
  Point least = {INFINITY, INFINITY};
  Point most = least * -1;
  for (const Point point : hull) {
    const Point turned = {dot(point, along), dot(point, down)};
    least = {std::min(least.x, turned.x), std::min(least.y, turned.y)};
    most = {std::max(most.x, turned.x), std::max(most.y, turned.y)};
  }
  const Point middle = (least + most) * 0.5F;
  return {along * middle.x + down * middle.y, along, most.x - least.x, most.y - least.y};
}

/// The smallest has a side along one of the hull's edges.
Rectangle smallest_rectangle(const std::vector<Point>& hull) {
  Rectangle best = enclose(hull, {1, 0});
  for (size_t i = 0; i < hull.size(); ++i) {
    const Point edge = hull[(i + 1) % hull.size()] - hull[i];
    if (length(edge) == 0) continue;
    const Rectangle other = enclose(hull, edge * (1 / length(edge)));
    if (other.width * other.height < best.width * best.height) best = other;
  }
  return best;
}

float mean_within(std::span<const float> map, Size size, const Rectangle& box) {
  constexpr float kSlack = 0.01F;  // the blob's own pixels lie exactly on the edges
  const Quad corners = box.corners();
  const auto [top, bottom] = std::minmax({corners[0].y, corners[1].y, corners[2].y, corners[3].y});
  double sum = 0;
  int64_t count = 0;
  for (int y = std::max(static_cast<int>(top), 0); y < size.height && y <= bottom + kSlack; ++y) {
    // The rectangle is where two bands cross, and each band leaves one interval of the row.
    float left = 0;
    auto right = static_cast<float>(size.width - 1);
    const auto keep_band = [&](Point across, float thickness) {
      const float at_zero = dot(Point{0, static_cast<float>(y)} - box.centre, across);
      const float reach = thickness / 2 + kSlack;
      if (across.x == 0) {
        if (std::abs(at_zero) > reach) right = -1;
        return;
      }
      const auto [from, to] =
          std::minmax({(-reach - at_zero) / across.x, (reach - at_zero) / across.x});
      left = std::max(left, from);
      right = std::min(right, to);
    };
    keep_band(box.along, box.width);
    keep_band(perpendicular(box.along), box.height);
    if (left > right) continue;
    const float* first = &map[int64_t{y} * size.width] + static_cast<int>(std::ceil(left));
    const float* end = &map[int64_t{y} * size.width] + static_cast<int>(right) + 1;
    sum += std::accumulate(first, end, 0.0F);
    count += end - first;
  }
  return count == 0 ? 0 : static_cast<float>(sum / static_cast<double>(count));
}

}  // namespace

std::vector<Quad> find_text_boxes(std::span<const float> map, Size size,
                                  const TextBoxConfig& config) {
  std::vector<Quad> boxes;
  for (std::vector<Point>& blob : find_blobs(find_runs(map, size, config))) {
    Rectangle box = smallest_rectangle(convex_hull(std::move(blob)));
    if (std::min(box.width, box.height) < kLeastSide) continue;
    if (mean_within(map, size, box) < config.box_threshold) continue;
    const float margin = box.width * box.height * config.unclip / (2 * (box.width + box.height));
    box.width += 2 * margin;
    box.height += 2 * margin;
    box.centre = box.centre + Point{0.5F, 0.5F};  // from a pixel's index to its centre
    boxes.push_back(box.corners());
  }
  return boxes;
}

}  // namespace skiff::vision
