// Lines as they lie on the upright page, and the rows that they form.
#pragma once

#include <span>
#include <vector>

#include "skiff/vision/text_reader.h"
#include "vision/ocr/box.h"

namespace skiff::vision {

/// On a page that is read from the right, x is mirrored, so reading always goes with x.
struct PlacedLine : Bounds {
  const TextLine* line = nullptr;
};

using PlacedLines = std::vector<PlacedLine>;

/// Lines side by side, in their order.
struct TextRow : Bounds {
  PlacedLines cells;
};

/// From the top down.
std::vector<TextRow> rows_of(PlacedLines lines);

/// The upper of two middle ones, and 0 of none.
float median_of(std::vector<float> values);
float median_height(const PlacedLines& lines);

}  // namespace skiff::vision
