#include "vision/ocr/detect/text_boxes.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace skiff::vision {
namespace {

using Blob = std::vector<PixelRun>;

/// A shorter blob has no direction of its own.
constexpr float kLeastAspect = 3.5F;

/// Joins the runs that have pixels within `reach` of each other, diagonally too.
std::vector<Blob> find_blobs(std::vector<PixelRun> runs, int reach) {
  std::sort(runs.begin(), runs.end(), [](const PixelRun& a, const PixelRun& b) {
    return std::tie(a.y, a.left) < std::tie(b.y, b.left);
  });
  std::vector<size_t> parent(runs.size());
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](size_t run) {
    while (parent[run] != run) run = parent[run] = parent[parent[run]];
    return run;
  };
  for (int rows_up = 0; rows_up <= reach; ++rows_up) {
    size_t first = 0;
    for (size_t i = 0; i < runs.size(); ++i) {
      const int y = runs[i].y - rows_up;
      while (runs[first].y < y || (runs[first].y == y && runs[first].end + reach <= runs[i].left)) {
        ++first;
      }
      for (size_t j = first; j < i && runs[j].y == y && runs[j].left < runs[i].end + reach; ++j) {
        parent[root(j)] = root(i);
      }
    }
  }

  std::vector<Blob> blobs(runs.size());
  for (size_t i = 0; i < runs.size(); ++i) blobs[root(i)].push_back(runs[i]);
  std::erase_if(blobs, [](const Blob& blob) { return blob.empty(); });
  return blobs;
}

/// A core is only a few pixels thick. Its moments give its direction and thickness to a fraction
/// of a pixel, which its outline cannot.
struct BlobMoments {
  explicit BlobMoments(const Blob& blob) {
    double area = 0;
    double sum_x = 0;
    double sum_y = 0;
    for (const auto& [y, left, end, sum] : blob) {
      area += end - left;
      sum_x += (end - left) * ((left + end) / 2.0);
      sum_y += (end - left) * (y + 0.5);
    }
    mean = {static_cast<float>(sum_x / area), static_cast<float>(sum_y / area)};
    for (const auto& [y, left, end, sum] : blob) {
      const double count = end - left;
      const double dx = (left + end) / 2.0 - mean.x;
      const double dy = y + 0.5 - mean.y;
      xx += count / area * (dx * dx + count * count / 12);
      xy += count / area * dx * dy;
      yy += count / area * (dy * dy + 1.0 / 12);
    }
  }

  Point axis() const {
    const auto angle = static_cast<float>(std::atan2(2 * xy, xx - yy) / 2);
    return {std::cos(angle), std::sin(angle)};
  }
  /// The side of a rectangle with the same spread in that direction.
  float side(Point unit) const {
    const double spread = xx * unit.x * unit.x + 2 * xy * unit.x * unit.y + yy * unit.y * unit.y;
    return static_cast<float>(std::sqrt(12 * spread));
  }
  /// How much longer it is than a short blob can be.
  float excess() const { return side(axis()) - kLeastAspect * side(perpendicular(axis())); }

  Point mean;
  double xx = 0;
  double xy = 0;
  double yy = 0;
};

/// As the moments have it, but wide enough for a line that bends or thins out.
LineBox core_of(const Blob& blob, const BlobMoments& moments, Point along) {
  const Point down = perpendicular(along);
  Bounds pixels;
  for (const PixelRun& run : blob) {
    for (const int x : {run.left, run.end - 1}) {
      const Point offset =
          Point{static_cast<float>(x) + 0.5F, static_cast<float>(run.y) + 0.5F} - moments.mean;
      pixels.include(Point{dot(offset, along), dot(offset, down)});
    }
  }
  const float half = moments.side(down) / 2;
  const Bounds core = {pixels.left - 0.5F, std::min(pixels.top + 0.5F, -half), pixels.right + 0.5F,
                       std::max(pixels.bottom - 0.5F, half)};
  return {moments.mean + along * core.centre().x + down * core.centre().y, along, core.width(),
          core.height()};
}

TextBox text_box_of(const Blob& blob, const LineBox& core, float unclip) {
  const float area = core.width * core.height;
  float sum = 0;
  for (const PixelRun& run : blob) sum += run.sum;
  const float margin = area * unclip / (2 * (core.width + core.height));
  return {{core.centre, core.along, core.width + 2 * margin, core.height + 2 * margin},
          std::min(sum / area, 1.0F),
          std::min(core.height, 2 * core.width)};
}

}  // namespace

void find_runs(const MapTile& tile, const Bounds& kept, float threshold,
               std::vector<PixelRun>& runs) {
  const int end = static_cast<int>(kept.right) - tile.left;
  for (auto y = static_cast<int>(kept.top); y < static_cast<int>(kept.bottom); ++y) {
    const float* row = &tile.values[int64_t{y - tile.top} * tile.size.width];
    for (int x = static_cast<int>(kept.left) - tile.left; x < end; ++x) {
      const int left = x;
      float sum = 0;
      while (x < end && row[x] > threshold) sum += row[x++];
      if (x > left) runs.push_back({y, tile.left + left, tile.left + x, sum});
    }
  }
}

std::vector<TextBox> find_text_boxes(std::vector<PixelRun> runs, const TextBoxConfig& config) {
  const std::vector<Blob> blobs = find_blobs(std::move(runs), config.dilate ? 2 : 1);
  const std::vector<BlobMoments> moments(blobs.begin(), blobs.end());
  MeanAxis page;
  page.add({1, 0}, 10);  // so that one slanted letter does not tilt the others
  for (const BlobMoments& blob : moments) {
    // A line across the page gives its direction as well as one along it.
    const Point axis = blob.axis();
    const bool is_steep = std::abs(axis.y) > 2 * std::abs(axis.x);
    page.add(is_steep ? perpendicular(axis) : axis, std::max(blob.excess(), 0.0F));
  }
  std::vector<TextBox> boxes;
  for (size_t i = 0; i < blobs.size(); ++i) {
    const Point along = moments[i].excess() > 0 ? moments[i].axis() : page.direction();
    boxes.push_back(text_box_of(blobs[i], core_of(blobs[i], moments[i], along), config.unclip));
  }
  return boxes;
}

bool is_line(const TextBox& found, const TextBoxConfig& config) {
  constexpr float kLeastCore = 2.9F;
  return found.core >= kLeastCore && found.score >= config.box_threshold;
}

}  // namespace skiff::vision
