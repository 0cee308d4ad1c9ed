// Gives each pixel a distance from the camera.
#pragma once

#include "skiff/vision/task.h"

namespace skiff::vision {

struct DepthMap {
  /// float32 [height, width], at the picture's size. The unit is the model's: metres for
  /// Ultralytics', and a relative nearness for DPT's.
  Tensor depth;
};

class SKIFF_API DepthEstimator : public Task {
 public:
  explicit DepthEstimator(const Model& model, const Settings& settings = {},
                          const Options& options = {});
  DepthMap estimate(const Image& image);
};

}  // namespace skiff::vision
