// Chooses where the detector looks, and at what scale.
//
// It does best on lines 15 to 100 pixels high, and its time goes with the pixels. So it first sees
// the whole picture small. A line that is thick enough there is settled. Thinner lines, and ink
// that no line accounts for, get a closer look, region by region, and so on. Blank paper is seen
// once, and each size of print at about the scale that it needs.
#pragma once

#include <functional>
#include <vector>

#include "vision/ocr/detect/ink_map.h"
#include "vision/ocr/detect/text_boxes.h"

namespace skiff::vision {

struct Look {
  Bounds area;  ///< in the picture's pixels; it may reach past them
  float scale = 1;
  const CellMask* wanted = nullptr;  ///< if there is one, tiles without a mark may be left out
};

/// Runs the detector. The boxes are in the picture's pixels, and their cores in the detector's.
using FindBoxes = std::function<std::vector<TextBox>(const Look&)>;

std::vector<TextBox> search_scales(const Image& image, const TextBoxConfig& config,
                                   const FindBoxes& find);

}  // namespace skiff::vision
