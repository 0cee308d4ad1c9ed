// The order in which a page's lines are read.
#pragma once

#include <vector>

#include "skiff/vision/text_reader.h"

namespace skiff::vision {

/// Sorts the lines, and numbers their rows and paragraphs. That is done as the page would be held
/// to read it, so a tilted or upside-down page comes out as an upright one does. Lines that run
/// across the others, such as a note up the margin, come last.
void sort_for_reading(std::vector<TextLine>& lines);

}  // namespace skiff::vision
