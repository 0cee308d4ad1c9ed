// Undoes a page's turn, tilt and perspective, so that its rows are level and its gutters plumb.
#pragma once

#include <vector>

#include "vision/ocr/layout/rows.h"

namespace skiff::vision {

/// Takes out the lines that run as most do, which is at least one.
std::vector<TextLine> take_parallel_lines(std::vector<TextLine>& lines);

/// The result refers to the lines, which must be about parallel.
PlacedLines place_upright(const std::vector<TextLine>& lines);

}  // namespace skiff::vision
