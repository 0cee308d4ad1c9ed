// Finds lines of text with a DB model: in tiles, or in one run at the size that the settings give.
#pragma once

#include <vector>

#include "vision/ocr/detect/scale_search.h"
#include "vision/task.h"

namespace skiff::vision {

class LineFinder {
 public:
  /// Adds the model and its settings to the task.
  LineFinder(Task::State& task, const Model& model, const Settings& given, const Options& options);

  /// Their boxes run with most of the lines, rightwards or downwards, unless they clearly cross
  /// them.
  std::vector<TextBox> find(const Image& image);

 private:
  std::span<const float> run(const Image& image, const ResizeGeometry& geometry);
  std::vector<TextBox> find_in_one_run(const Image& image);
  std::vector<TextBox> find_in_tiles(const Image& image, const Look& look);

  ModelRunner* runner_;
  TextBoxConfig config_;
  bool is_tiled_;
  bool fits_to_ink_;
  std::vector<uint8_t> tile_levels_;
};

}  // namespace skiff::vision
