// One model with its settings: pictures in, tensors out.
#pragma once

#include <span>
#include <string_view>

#include "base/memory.h"
#include "skiff/predictor.h"
#include "vision/resample.h"
#include "vision/sheet.h"

namespace skiff::vision {

/// What a task expects of one of its models.
struct Role {
  std::string_view preset;         ///< the default
  std::string_view defaults = {};  ///< for the task's own settings, as in "threshold=0.5"
  std::string_view task = {};      ///< a model that says it is for another is refused
  std::string_view prefix = {};
  std::string_view post_process = {};  ///< see read_paddle_settings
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

/// From every source, the weakest first.
Sheet gather_settings(const Model& model, const Role& role, const Settings& given);

class Stage {
 public:
  Stage(const Model& model, const Role& role, const Settings& given, const Options& options);

  Sheet& sheet() { return sheet_; }
  const PictureInput& input() const { return input_; }
  const Framing& framing() const { return framing_; }
  const Predictor& predictor() const { return predictor_; }

  /// The model's inputs for one batch, which last until the next call.
  std::vector<Tensor> inputs(std::span<const Image> images, std::span<const Placement> placements);
  /// Runs one batch, whose placements all have the same input size. 16-bit floats come back as
  /// float32. The outputs last until the next run.
  std::span<const Tensor> run(std::span<const Image> images, std::span<const Placement> placements);
  std::span<const Tensor> run(const Image& image, const Placement& placement) {
    return run({&image, 1}, {&placement, 1});
  }

 private:
  Predictor make_predictor(const Model& model, const Options& options) const;
  Tensor fill_input(std::span<const Image> images, std::span<const Placement> placements);

  PictureInput input_;
  Sheet sheet_;
  Framing framing_;
  Conversion conversion_;
  bool sends_levels_;
  Predictor predictor_;
  Arena input_memory_;
  std::vector<Tensor> raw_outputs_;
  std::vector<Tensor> outputs_;
};

}  // namespace skiff::vision
