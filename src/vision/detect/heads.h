// The ways in which detectors lay out their answers.
#pragma once

#include <span>
#include <string_view>

#include "vision/detect/candidates.h"

namespace skiff::vision {

struct DetectionHead {
  std::string_view name;
  std::string_view preset;  ///< the default for such a model
  bool needs_nms;
  /// Throws Error where the outputs' shapes or values are not this head's after all.
  Candidates (*decode)(const DecodeArgs& args);
  std::string_view defaults = "threshold=0.4 iou=0.5";
};

/// Whether there are `anchors` boxes for each cell of a pyramid of strides. The count tells apart
/// layouts that would otherwise be misread as each other.
bool is_pyramid(int64_t boxes, Size input, int anchors);

std::span<const DetectionHead> heads();

}  // namespace skiff::vision
