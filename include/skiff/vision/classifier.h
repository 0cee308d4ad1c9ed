// Names what a picture shows.
#pragma once

#include <string>
#include <vector>

#include "skiff/vision/task.h"

namespace skiff::vision {

struct Class {
  int index = 0;
  std::string label;  ///< empty where the classes have no names
  float score = 0;
};

class SKIFF_API Classifier : public Task {
 public:
  explicit Classifier(const Model& model, const Settings& settings = {},
                      const Options& options = {});
  /// The `top` likeliest classes, best first.
  std::vector<Class> classify(const Image& image, int top = 5);
};

}  // namespace skiff::vision
