// Gives each pixel a class.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "skiff/vision/task.h"

namespace skiff::vision {

/// All the pixels of one class.
struct Region {
  int index = 0;
  std::string label;
  int64_t pixels = 0;
};

struct Segmentation {
  Tensor mask;                  ///< uint8 [height, width]: the class of each pixel of the picture
  std::vector<Region> regions;  ///< the classes that occur, by index
};

class SKIFF_API Segmenter : public Task {
 public:
  explicit Segmenter(const Model& model, const Settings& settings = {},
                     const Options& options = {});
  Segmentation segment(const Image& image);
};

}  // namespace skiff::vision
