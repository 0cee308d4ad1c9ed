// Tells columns of text, which are read one after the other, from those of a table.
//
// A gutter is a blank strip that runs down through several rows, until a heading or anything else
// crosses it. A table has gutters too. One divides columns only if there is running text on both
// sides of it and of those beside it, or if the lines on its two sides are not level, as beside a
// menu. The page is cut at the longest such gutter, and each part is treated in the same way.
#pragma once

#include "vision/ocr/layout/rows.h"

namespace skiff::vision {

/// In reading order. Each block is read row by row.
std::vector<PlacedLines> split_into_blocks(PlacedLines lines);

}  // namespace skiff::vision
