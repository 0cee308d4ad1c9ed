// Finds objects.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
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

struct Keypoint {
  float x = 0;
  float y = 0;
  float score = 1;  ///< that it is visible; 1 where the model does not say
};

/// Which pixels of the picture belong to one object. It holds runs, so that hundreds of masks of a
/// large picture take less memory than the picture.
struct SKIFF_API Mask {
  int width = 0;
  int height = 0;
  /// As in COCO: column by column, how many pixels in a row lie outside, inside, outside, ...
  std::vector<uint32_t> runs;

  /// How many pixels lie inside.
  int64_t area() const;
  /// uint8 [height, width]: 1 inside and 0 outside.
  Tensor pixels() const;
};

struct Detection {
  int index = 0;
  std::string label;
  float score = 0;
  Box box;  ///< upright, and cut to the picture
  std::vector<Keypoint> keypoints = {};
  std::optional<Mask> mask = {};
  /// Of a rotated box, clockwise. They may lie outside the picture.
  std::optional<Quad> corners = {};
};

/// What one call looks for: {.threshold = 0.6F, .classes = {"person", 16}}.
struct DetectionFilter {
  /// In place of the setting.
  std::optional<float> threshold = {};
  /// By index or by label; empty for all. One that the model lacks is an error.
  std::vector<std::variant<int, std::string>> classes = {};
};

class SKIFF_API Detector : public Task {
 public:
  explicit Detector(const Model& model, const Settings& settings = {}, const Options& options = {});
  /// Best first.
  std::vector<Detection> detect(const Image& image, const DetectionFilter& filter = {});
  /// By class. Empty until the first picture, as the outputs may decide how a file's lines count.
  const std::map<int64_t, std::string>& labels();
};

}  // namespace skiff::vision
