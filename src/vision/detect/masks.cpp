// No mask ever exists as pixels here. The prototypes are summed only under the box, and a column is
// interpolated only where neighbouring cells differ in sign, so the work follows the outline.
#include "vision/detect/masks.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace skiff::vision {
namespace {

constexpr int kTapCells = 3;

/// One pixel of the picture as a blend of the prototypes' cells, along one axis.
struct MaskTap {
  int first = 0;
  std::array<float, kTapCells> weights = {};
};

struct MaskAxis {
  int picture;
  int resized;
  int offset;
  int input;
  int cells;

  /// Ultralytics enlarges in two steps: to the coarsest grid on whose lines the picture's edges
  /// lie, and from the picture's part of that. `step` is that grid's, in the input's pixels.
  MaskTap tap(int pixel, int step) const {
    const auto between = [](double position, int count, const auto& use) {
      position = std::clamp(position - 0.5, 0.0, count - 1.0);
      const auto before = static_cast<int>(position);
      use(before, 1 - (position - before));
      use(std::min(before + 1, count - 1), position - before);
    };
    MaskTap tap = {-1};
    const int lines = resized / step;
    between((pixel + 0.5) * lines / picture, lines, [&](int line, double share) {
      between((offset + (line + 0.5) * step) * cells / input, cells, [&](int cell, double weight) {
        if (tap.first < 0) tap.first = cell;
        tap.weights[std::min(cell - tap.first, kTapCells - 1)] +=
            static_cast<float>(share * weight);
      });
    });
    return tap;
  }

  std::vector<MaskTap> taps(int start, int end, int step) const {
    std::vector<MaskTap> all;
    for (int pixel = start; pixel < end; ++pixel) all.push_back(tap(pixel, step));
    return all;
  }
  int coarsest_step() const {
    return std::gcd(std::max(input / cells, 1), std::gcd(resized, offset));
  }
};

float blend_cells(const float* cells, const MaskTap& tap) {
  return cells[0] * tap.weights[0] + cells[1] * tap.weights[1] + cells[2] * tap.weights[2];
}

/// The weighted sum of the prototypes, in the cells that some taps reach. Past the prototypes'
/// edge it holds zeros, which have no weight.
class MaskLogits {
 public:
  MaskLogits(const Tensor& prototypes, std::span<const float> weights,
             std::span<const MaskTap> columns, std::span<const MaskTap> rows)
      : left_(columns.front().first),
        top_(rows.front().first),
        width_(columns.back().first + kTapCells - left_),
        column_(rows.back().first + kTapCells - top_),
        values_(width_ * column_.size()) {
    const int64_t height = prototypes.shape()[2];
    const int64_t width = prototypes.shape()[3];
    const float* planes = prototypes.values<float>().data();
    const int64_t count = std::min(width_, width - left_);
    for (int64_t y = top_; y < std::min(top_ + std::ssize(column_), height); ++y) {
      float* __restrict sums = &values_[(y - top_) * width_];
      for (int64_t plane = 0; plane < std::ssize(weights); ++plane) {
        const float* __restrict row = planes + (plane * height + y) * width + left_;
        const float weight = weights[plane];
        for (int64_t x = 0; x < count; ++x) sums[x] += weight * row[x];
      }
    }
  }

  void go_to_column(const MaskTap& tap) {
    for (int64_t y = 0; y < std::ssize(column_); ++y) {
      column_[y] = blend_cells(&values_[y * width_ + tap.first - left_], tap);
    }
  }
  const float* cells_of(const MaskTap& row) const { return &column_[row.first - top_]; }

 private:
  int64_t left_;
  int64_t top_;
  int64_t width_;
  std::vector<float> column_;
  std::vector<float> values_;
};

void extend_runs(std::vector<uint32_t>& runs, bool inside, int64_t pixels) {
  if (pixels == 0) return;
  if (inside != (runs.size() % 2 == 0)) runs.push_back(0);
  runs.back() += static_cast<uint32_t>(pixels);
}

/// The taps, in groups that blend the same cells.
std::vector<std::span<const MaskTap>> bands_of(std::span<const MaskTap> taps) {
  std::vector<std::span<const MaskTap>> bands;
  for (auto start = taps.begin(); start != taps.end(); start += std::ssize(bands.back())) {
    bands.emplace_back(start, std::ranges::upper_bound(taps, start->first, {}, &MaskTap::first));
  }
  return bands;
}

void add_band(std::vector<uint32_t>& runs, const float* cells, std::span<const MaskTap> band) {
  const bool inside = cells[0] > 0;
  if (inside == (cells[1] > 0) && inside == (cells[2] > 0)) {
    return extend_runs(runs, inside, std::ssize(band));
  }
  for (const MaskTap& row : band) extend_runs(runs, blend_cells(cells, row) > 0, 1);
}

}  // namespace

Mask make_mask(const Tensor& prototypes, std::span<const float> weights, const Box& box,
               const ResizeGeometry& geometry) {
  const auto& [picture, resized, input, offset_x, offset_y] = geometry;
  const Shape& shape = prototypes.shape();
  require(std::ssize(weights) == shape[1], "a box has {} mask weights, but there are {} prototypes",
          weights.size(), shape[1]);
  const auto edge = [](float side) { return static_cast<int>(std::ceil(side)); };
  const int left = edge(box.left);
  const int top = edge(box.top);
  const int right = edge(box.right);
  const int bottom = edge(box.bottom);
  Mask mask = {picture.width, picture.height, {0}};
  if (left >= right || top >= bottom) {
    extend_runs(mask.runs, false, picture.area());
    return mask;
  }

  const MaskAxis across = {picture.width, resized.width, offset_x, input.width,
                           static_cast<int>(shape[3])};
  const MaskAxis down = {picture.height, resized.height, offset_y, input.height,
                         static_cast<int>(shape[2])};
  const int step = std::gcd(across.coarsest_step(), down.coarsest_step());
  const std::vector<MaskTap> columns = across.taps(left, right, step);
  const std::vector<MaskTap> rows = down.taps(top, bottom, step);
  const std::vector<std::span<const MaskTap>> bands = bands_of(rows);
  MaskLogits logits(prototypes, weights, columns, rows);
  extend_runs(mask.runs, false, int64_t{left} * picture.height);
  for (const MaskTap& column : columns) {
    logits.go_to_column(column);
    extend_runs(mask.runs, false, top);
    for (const auto band : bands) add_band(mask.runs, logits.cells_of(band.front()), band);
    extend_runs(mask.runs, false, picture.height - bottom);
  }
  extend_runs(mask.runs, false, int64_t{picture.width - right} * picture.height);
  mask.runs.shrink_to_fit();
  return mask;
}

int64_t Mask::area() const {
  int64_t inside = 0;
  for (size_t i = 1; i < runs.size(); i += 2) inside += runs[i];
  return inside;
}

Tensor Mask::pixels() const {
  Tensor all = Tensor::zeros(DType::kUInt8, {height, width});
  uint8_t* levels = all.values<uint8_t>().data();
  for_each_run(*this, [&](int x, int top, int bottom) {
    for (int64_t y = top; y < bottom; ++y) levels[y * width + x] = 1;
  });
  return all;
}

}  // namespace skiff::vision
