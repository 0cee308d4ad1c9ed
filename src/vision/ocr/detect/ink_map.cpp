#include "vision/ocr/detect/ink_map.h"

#include <algorithm>

#include "vision/image/storage.h"

namespace skiff::vision {
namespace {

constexpr int kCellSide = 8;
/// Edges are measured at half the resolution, which halves the noise.
constexpr int kCellSamples = kCellSide / 2;

/// The brightness of each 2x2 block in a pair of rows.
void read_blocks(const Image& image, int pair, std::vector<uint8_t>& rgb,
                 std::vector<float>& blocks) {
  const Image::Storage& storage = image.storage();
  std::fill(blocks.begin(), blocks.end(), 0.0F);
  const auto whole = static_cast<size_t>(image.width() / 2);
  for (const int y : {2 * pair, 2 * pair + 1}) {
    storage.read_rgb(0, std::min(y, image.height() - 1), image.width(), rgb.data());
    for (size_t x = 0; x < whole; ++x) {
      const uint8_t* two = &rgb[6 * x];
      blocks[x] += static_cast<float>(two[0] + two[1] + two[2] + two[3] + two[4] + two[5]) / 12;
    }
  }
  if (whole > 0) std::fill(&blocks[whole], &blocks.back() + 1, blocks[whole - 1]);
}

/// The mean products of a cell's gradients.
struct StructureTensor {
  float xx = 0;
  float xy = 0;
  float yy = 0;

  void add(const float* above, const float* below) {
    constexpr float kShare = 1.0F / (4 * kCellSamples * kCellSamples);
    for (int i = 0; i < kCellSamples; ++i) {
      const float across = above[i + 1] + below[i + 1] - above[i] - below[i];
      const float down = below[i] + below[i + 1] - above[i] - above[i + 1];
      xx += kShare * across * across;
      xy += kShare * across * down;
      yy += kShare * down * down;
    }
  }
  /// The smaller eigenvalue, less what the steps of one slanted edge add to it.
  float corner_strength() const {
    const float mean = (xx + yy) / 2;
    const float spread = std::sqrt((xx - yy) * (xx - yy) / 4 + xy * xy);
    return mean - spread - 0.04F * (mean + spread);
  }
};

std::vector<float> corner_strengths(const Image& image, Size cells) {
  std::vector<float> strengths;
  std::vector<uint8_t> rgb(size_t{3} * image.width());
  std::vector<float> above((static_cast<size_t>(cells.width) * kCellSamples) + 1);
  std::vector<float> below = above;
  read_blocks(image, 0, rgb, below);
  for (int y = 0; y < cells.height; ++y) {
    std::vector<StructureTensor> row(cells.width);
    for (int step = 1; step <= kCellSamples; ++step) {
      above.swap(below);
      read_blocks(image, y * kCellSamples + step, rgb, below);
      for (size_t x = 0; x < row.size(); ++x) {
        row[x].add(&above[x * kCellSamples], &below[x * kCellSamples]);
      }
    }
    for (const StructureTensor& cell : row) strengths.push_back(cell.corner_strength());
  }
  return strengths;
}

/// Well above what the quieter cells have, unless even those are full of print.
float least_strength_of_ink(std::vector<float> strengths) {
  const auto quiet = strengths.begin() + std::ssize(strengths) * 2 / 5;
  std::nth_element(strengths.begin(), quiet, strengths.end());
  return std::clamp(8 * *quiet, 12.0F, 250.0F);
}

}  // namespace

CellMask::CellMask(const Bounds& area)
    : cells_{static_cast<int>(std::floor(area.left / kCellSide)),
             static_cast<int>(std::floor(area.top / kCellSide)),
             static_cast<int>(std::ceil(area.right / kCellSide)),
             static_cast<int>(std::ceil(area.bottom / kCellSide))},
      marks_(index_of(cells_.left, cells_.bottom)) {}

CellMask CellMask::of_ink(const Image& image) {
  CellMask ink(Bounds::of(size_of(image)));
  const std::vector<float> strengths =
      corner_strengths(image, {ink.cells_.right, ink.cells_.bottom});
  const float least = least_strength_of_ink(strengths);
  for (size_t i = 0; i < strengths.size(); ++i) ink.marks_[i] = strengths[i] > least ? 1 : 0;
  return ink;
}

CellMask::Cells CellMask::cells_of(const Bounds& area) const {
  const auto cell = [](float cells, int least, int most) {
    return static_cast<int>(std::clamp(cells, static_cast<float>(least), static_cast<float>(most)));
  };
  return {cell(std::floor(area.left / kCellSide), cells_.left, cells_.right),
          cell(std::floor(area.top / kCellSide), cells_.top, cells_.bottom),
          cell(std::ceil(area.right / kCellSide), cells_.left, cells_.right),
          cell(std::ceil(area.bottom / kCellSide), cells_.top, cells_.bottom)};
}

size_t CellMask::index_of(int x, int y) const {
  return static_cast<size_t>(y - cells_.top) * (cells_.right - cells_.left) + (x - cells_.left);
}

template <class Visit>
void CellMask::for_each_cell(const Cells& cells, const Visit& visit) const {
  for (int y = cells.top; y < cells.bottom; ++y) {
    for (int x = cells.left; x < cells.right; ++x) visit(x, y);
  }
}

template <class Visit>
void CellMask::for_each_cell(const LineBox& box, const Visit& visit) const {
  const LineBox reach = {box.centre, box.along, box.width + kCellSide, box.height + kCellSide};
  for_each_cell(cells_of(Bounds::of(reach.corners())), [&](int x, int y) {
    const Point cell = {static_cast<float>(x) + 0.5F, static_cast<float>(y) + 0.5F};
    if (reach.contains(cell * kCellSide)) visit(index_of(x, y));
  });
}

CellMask CellMask::part(const Bounds& area) const {
  CellMask result(area);
  for_each_cell(cells_of(area), [&](int x, int y) {
    result.marks_[result.index_of(x, y)] = marks_[index_of(x, y)];
  });
  return result;
}

void CellMask::set(const LineBox& box, bool marked) {
  for_each_cell(box, [&](size_t index) { marks_[index] = marked ? 1 : 0; });
}

float CellMask::marked_area(const Bounds& area) const {
  int64_t count = 0;
  for_each_cell(cells_of(area), [&](int x, int y) { count += marks_[index_of(x, y)]; });
  return static_cast<float>(count * kCellSide * kCellSide);
}

bool CellMask::touches(const LineBox& box) const {
  bool found = false;
  for_each_cell(box, [&](size_t index) { found |= marks_[index] != 0; });
  return found;
}

/// The parts are trimmed to their marks, along that axis.
std::vector<CellMask::Cells> CellMask::split(const Cells& cells, bool into_rows, int gap) const {
  const auto start = into_rows ? &Cells::top : &Cells::left;
  const auto end = into_rows ? &Cells::bottom : &Cells::right;
  std::vector<uint8_t> used(cells.*end - cells.*start);
  for_each_cell(cells, [&](int x, int y) {
    used[(into_rows ? y : x) - cells.*start] |= marks_[index_of(x, y)];
  });
  std::vector<Cells> parts;
  for (int at = cells.*start; at < cells.*end; ++at) {
    if (used[at - cells.*start] == 0) continue;
    if (parts.empty() || at - parts.back().*end >= gap) parts.emplace_back(cells).*start = at;
    parts.back().*end = at + 1;
  }
  return parts;
}

std::vector<Bounds> CellMask::regions(float gap) const {
  const int blank = static_cast<int>(std::ceil(gap / kCellSide));
  const auto pixels = [](int cells) { return static_cast<float>(cells * kCellSide); };
  std::vector<Bounds> regions;
  for (const Cells& band : split(cells_, true, blank)) {
    for (const Cells& column : split(band, false, blank)) {
      for (const auto& [left, top, right, bottom] : split(column, true, blank)) {
        regions.push_back({pixels(left), pixels(top), pixels(right), pixels(bottom)});
      }
    }
  }
  return regions;
}

}  // namespace skiff::vision
