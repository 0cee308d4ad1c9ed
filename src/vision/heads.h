// The ways in which detectors lay out their answers.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "skiff/vision/tasks.h"
#include "vision/geometry.h"

namespace skiff::vision {

/// Boxes in the pixels of the model's input, with scores above a threshold.
struct Candidates {
  std::vector<Detection> found;
  int64_t classes = 0;  ///< 0 where the outputs do not tell
};

struct Head {
  std::string_view name;
  std::string_view preset;  ///< the default for such a model
  bool needs_nms;
  /// Whether a model's declared inputs and outputs have this layout.
  bool (*matches)(const Model& model);
  /// Throws Error where the outputs do not have it after all.
  Candidates (*decode)(std::span<const Tensor> outputs, Size input, float threshold);
};

std::span<const Head> heads();

/// Drops each box that overlaps a better one of its class by more than `iou`. `found` is sorted.
void suppress_overlaps(std::vector<Detection>& found, float iou);

}  // namespace skiff::vision
