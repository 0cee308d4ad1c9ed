// Finds objects.
#pragma once

#include <string>
#include <vector>

#include "skiff/vision/task.h"

namespace skiff::vision {

/// In the picture's pixels.
struct Box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;
};

struct Detection {
  int index = 0;
  std::string label;
  float score = 0;
  Box box;
};

class SKIFF_API Detector : public Task {
 public:
  explicit Detector(const Model& model, const Settings& settings = {}, const Options& options = {});
  /// Best first.
  std::vector<Detection> detect(const Image& image);
};

}  // namespace skiff::vision
