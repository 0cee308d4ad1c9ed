// The order in which a page's lines are read.
#pragma once

#include <vector>

#include "skiff/vision/text_reader.h"

namespace skiff::vision {

/// Rows from top to bottom and each from left to right, as the page would be held to read it, so a
/// tilted or upside-down page comes out in the same order as an upright one.
void sort_for_reading(std::vector<TextLine>& lines);

}  // namespace skiff::vision
