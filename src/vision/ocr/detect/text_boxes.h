// From a map of text probabilities to a rotated rectangle for each line, as the DB method has it.
//
// The model was trained to mark a shrunken core of each line. So: threshold, find each connected
// blob, fit a rectangle, and grow that by its area over its perimeter. Only runs of text pixels
// are kept of the map, so it may come in tiles, and a line that crosses them is still one blob.
#pragma once

#include <span>
#include <vector>

#include "vision/ocr/box.h"

namespace skiff::vision {

struct TextBoxConfig {
  float threshold = 0;      ///< a pixel is text above this
  float box_threshold = 0;  ///< the least mean probability within a rectangle
  float unclip = 0;
  bool dilate = false;  ///< join blobs that are a pixel apart
};

/// Pixels of one row, from `left` up to `end`.
struct PixelRun {
  int y;
  int left;
  int end;
  float sum;  ///< of their probabilities
};

/// A part of a whole map.
struct MapTile {
  std::span<const float> values;
  Size size;
  int left = 0;  ///< in the whole map
  int top = 0;
};

/// Adds those within `kept`, which like the runs is in the whole map's pixels.
void find_runs(const MapTile& tile, const Bounds& kept, float threshold,
               std::vector<PixelRun>& runs);

struct TextBox {
  LineBox box;
  float score = 0;  ///< the mean probability within its core
  float core = 0;   ///< the core's thickness, in the map's pixels
};

/// Of every blob, however small or faint.
std::vector<TextBox> find_text_boxes(std::vector<PixelRun> runs, const TextBoxConfig& config);

/// Whether it is neither a speck nor too faint.
bool is_line(const TextBox& found, const TextBoxConfig& config);

}  // namespace skiff::vision
