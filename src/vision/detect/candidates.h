// What goes into a head's decoder, and what comes out.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "skiff/vision/detector.h"
#include "vision/preprocess/resize_geometry.h"

namespace skiff::vision {

/// What a model gives for each box, beside its score and class.
enum class Extra : uint8_t {
  kNone,
  kKeypoints,
  kMaskWeights,  ///< one for each prototype
  kAngle,        ///< in radians, by which the box turns clockwise about its centre
};

/// In the pixels of the model's input.
struct Candidate {
  int index = 0;
  float score = 0;
  Box box;
  std::vector<float> extra = {};
};

/// Those with scores above a threshold.
struct Candidates {
  std::vector<Candidate> found;
  int64_t classes = 0;  ///< 0 where the outputs do not tell
};

/// What a TFLite file's metadata says about its head.
struct TfliteHints {
  /// The post-process operator's boxes, classes, scores and count, among the outputs; or else
  /// empty.
  std::vector<size_t> outputs;
  int64_t classes = 0;
  /// Without that operator: x, y, width and height of each anchor, and what divides those four.
  std::vector<double> anchors;
  std::vector<double> scales;
  bool has_exponential_sizes = false;
  bool needs_sigmoid = false;
};

/// What a model's names, metadata and graph say about its outputs.
struct HeadHints {
  struct Pair {
    size_t boxes;
    size_t scores;
  };

  std::optional<Pair> pair;
  bool has_logits = true;  ///< the pair's scores are not yet probabilities
  int64_t classes = 0;     ///< that the model itself names
  Extra extra = Extra::kNone;
  int keypoint_size = 0;       ///< 2 for x and y, or 3 with a score
  bool masks_padding = false;  ///< the model sees only the picture, so fractions are of that
  std::optional<TfliteHints> tflite;
  bool is_unconfirmed = false;  ///< nothing but the outputs' names speaks for DETR's softmax
};

/// One run's outputs, with what it takes to read them.
struct DecodeArgs {
  std::span<const Tensor> outputs;
  const ResizeGeometry& geometry;
  float threshold;
  const HeadHints& hints;
};

/// Of a model with kMaskWeights: [batch, prototypes, height, width].
inline const Tensor& prototypes_of(std::span<const Tensor> outputs) {
  require(outputs.size() == 2 && is_float(outputs[1].dtype()) && outputs[1].shape().rank() == 4 &&
              outputs[1].elements() > 0,
          "expected the masks' prototypes as its second output");
  return outputs[1];
}

}  // namespace skiff::vision
