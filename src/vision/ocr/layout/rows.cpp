#include "vision/ocr/layout/rows.h"

#include <algorithm>

namespace skiff::vision {

std::vector<TextRow> rows_of(PlacedLines lines) {
  std::ranges::stable_sort(lines, {}, [](const PlacedLine& line) { return line.centre().y; });
  std::vector<TextRow> rows;
  for (const PlacedLine& line : lines) {
    const auto is_level_with = [&](const PlacedLine& first) {
      return line.centre().y - first.centre().y <= std::min(first.height(), line.height()) / 2;
    };
    if (rows.empty() || !is_level_with(rows.back().cells[0])) rows.emplace_back();
    rows.back().include(line);
    rows.back().cells.push_back(line);
  }
  for (TextRow& row : rows) {
    std::ranges::stable_sort(row.cells, {}, [](const PlacedLine& cell) { return cell.centre().x; });
  }
  return rows;
}

float median_of(std::vector<float> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

float median_height(const PlacedLines& lines) {
  std::vector<float> heights;
  for (const PlacedLine& line : lines) heights.push_back(line.height());
  return median_of(std::move(heights));
}

}  // namespace skiff::vision
