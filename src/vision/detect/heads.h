// The ways in which detectors lay out their answers.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "skiff/vision/detector.h"
#include "vision/preprocess/resize_geometry.h"

namespace skiff::vision {

/// Boxes in the pixels of the model's input, with scores above a threshold.
struct Candidates {
  std::vector<Detection> found;
  int64_t classes = 0;  ///< 0 where the outputs do not tell
};

/// What a model's names, metadata and graph say about its outputs.
struct HeadHints {
  struct Pair {
    size_t boxes;
    size_t scores;
  };

  std::optional<Pair> pair;
  bool has_logits = true;          ///< the pair's scores are not yet probabilities
  int64_t classes = 0;             ///< that the model itself names
  bool has_extra_columns = false;  ///< key points or mask weights follow the classes
  bool masks_padding = false;      ///< the model sees only the picture, so fractions are of that
  bool is_unconfirmed = false;     ///< nothing but the outputs' names speaks for DETR's softmax
};

/// One run's outputs, with what it takes to read them.
struct DecodeArgs {
  std::span<const Tensor> outputs;
  const ResizeGeometry& geometry;
  float threshold;
  const HeadHints& hints;
};

struct DetectionHead {
  std::string_view name;
  std::string_view preset;  ///< the default for such a model
  bool needs_nms;
  /// Throws Error where the outputs' shapes or values are not this head's after all.
  Candidates (*decode)(const DecodeArgs& args);
};

/// Whether there are `anchors` boxes for each cell of a pyramid of strides. The count tells apart
/// layouts that would otherwise be misread as each other.
bool is_pyramid(int64_t boxes, Size input, int anchors);

std::span<const DetectionHead> heads();

}  // namespace skiff::vision
