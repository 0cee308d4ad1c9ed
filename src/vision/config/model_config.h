// Gathers a model's settings: from its role in a task, its input, its metadata and its files.
#pragma once

#include "vision/config/layered_config.h"

namespace skiff::vision {

/// What a task expects of one of its models.
struct ModelRole {
  std::string_view preset;         ///< the default
  std::string_view defaults = {};  ///< for the task's own settings, as in "threshold=0.5"
  std::string_view task = {};      ///< a model that says it is for another is refused
  std::string_view prefix = {};
  std::string_view post_process = {};  ///< as in ModelFacts
  /// The task sizes the input for each batch, with only its height from the settings.
  bool sizes_itself = false;
  /// PP-OCR's Paddle files declare the size that they were exported at, and run at others.
  bool distrusts_size = false;
};

/// The input that takes the picture, as the model declares it.
struct PictureInput {
  size_t index = 0;
  DType dtype = DType::kFloat32;
  bool channels_last = false;
  int64_t batch = kFree;
  int64_t channels = kFree;
  int64_t height = kFree;
  int64_t width = kFree;

  /// 0x0 unless both sides are fixed, at a size that a picture may have.
  Size fixed_size() const {
    if (std::min(width, height) < 1 || std::max(width, height) > kMaxSide) return {};
    return {static_cast<int>(width), static_cast<int>(height)};
  }
};

/// Throws Error where the model has none.
PictureInput find_picture_input(const Model& model);

/// The input by which transformers' detectors tell the picture from its padding.
inline bool is_pixel_mask(const TensorInfo& input) { return input.name == "pixel_mask"; }

/// The same without the sizes that the role distrusts.
PictureInput trusted_input(const Model& model, const ModelRole& role);

/// From every source, the weakest first.
LayeredConfig load_config(const Model& model, const ModelRole& role, const Settings& given);

}  // namespace skiff::vision
