// What lies past a picture's edge. PP-OCR's models lose letters that touch an edge, or that are
// smeared outwards from it, so they are shown more of the paper there.
#pragma once

#include <array>

#include "vision/ocr/box.h"

namespace skiff::vision {

using Rgb = std::array<uint8_t, 3>;

/// The median colour along the box's outline, taken at the picture's edge where it lies outside.
Rgb ground_around(const Image& image, const LineBox& box);

/// The box as an upright picture of `size`, or of twice that on an axis that would lose detail.
Image cut_out(const Image& image, const LineBox& box, Size size);

}  // namespace skiff::vision
