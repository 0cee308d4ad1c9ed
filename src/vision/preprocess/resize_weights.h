// The weights of a resize along one axis, by the conventions of OpenCV or of Pillow.
#pragma once

#include <cstdint>
#include <vector>

namespace skiff::vision {

/// OpenCV's linear and cubic read a fixed number of pixels however far they shrink. Pillow's widen
/// to average all of them, and a model trained on one kind loses accuracy on the other.
enum class Interpolation : uint8_t {
  kNearest,
  kLinear,
  kCubic,
  kArea,
  kLinearFixed,  ///< has kLinear's weights here, and its own in fixed_point.h
  kPillowLinear,
  kPillowCubic,
  kPillowNearest,
  kPillowLanczos,
  kPillowLinearFixed,
};

/// Output i is the sum over k < count of weights[i * count + k] * input[first[i] + k].
struct ResizeWeights {
  int count = 0;
  std::vector<int> first;
  std::vector<float> weights;
};

struct ResizeAxis {
  int from = 0;   ///< the input's length
  int to = 0;     ///< the resized length
  int start = 0;  ///< the part of the resized axis that is wanted
  int count = 0;
};

/// kArea depends on whether either axis of the picture grows.
ResizeWeights make_resize_weights(const ResizeAxis& axis, Interpolation interpolation,
                                  bool picture_grows);

}  // namespace skiff::vision
