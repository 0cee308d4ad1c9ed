// What the picture's own pixels say of a box, which the detector saw at a much smaller scale.
#pragma once

#include "vision/ocr/box.h"

namespace skiff::vision {

/// Whether its ink is too fine for one line of its height. From afar, a paragraph of small print
/// passes for one line, and a line of it for a large dash.
bool holds_smaller_print(const Image& image, const LineBox& box);

/// Without the spare paper above and below its letters. The detector takes a table's whole cell,
/// and letters that small in their box would be read too narrow.
LineBox fitted_to_ink(const Image& image, const LineBox& box);

}  // namespace skiff::vision
