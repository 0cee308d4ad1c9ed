// From a map of text probabilities to a rotated rectangle for each line, as the DB method has it.
//
// The model was trained to mark a shrunken core of each line. So: threshold, find each connected
// blob, fit the smallest rectangle, and grow that by its area over its perimeter.
#pragma once

#include <span>
#include <vector>

#include "vision/image/geometry.h"

namespace skiff::vision {

struct TextBoxConfig {
  float threshold = 0;      ///< a pixel is text above this
  float box_threshold = 0;  ///< the least mean probability within a rectangle
  float unclip = 0;
  bool dilate = false;  ///< grow blobs by a pixel first, which joins the near ones
};

/// In the map's pixels. The first side of each is the one nearer to the horizontal, left to right.
std::vector<Quad> find_text_boxes(std::span<const float> map, Size size,
                                  const TextBoxConfig& config);

}  // namespace skiff::vision
