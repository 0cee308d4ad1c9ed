// Runs one model: pictures in, tensors out.
#pragma once

#include <span>

#include "base/memory.h"
#include "skiff/predictor.h"
#include "vision/config/model_config.h"
#include "vision/preprocess/preprocess_config.h"

namespace skiff::vision {

class ModelRunner {
 public:
  /// Parses the settings of the input from `config`, and does not keep it.
  ModelRunner(const Model& model, const ModelRole& role, LayeredConfig& config,
              const Options& options);
  /// Another of the same model, for use at the same time, with so many threads of its own.
  ModelRunner(const ModelRunner& other, int threads);

  const PictureInput& input() const { return input_; }
  const ResizeConfig& resize_config() const { return preprocess_.resize; }
  const Predictor& predictor() const { return predictor_; }

  /// The model's inputs for one batch, which last until the next call.
  std::vector<Tensor> inputs(std::span<const Image> images,
                             std::span<const ResizeGeometry> geometries);
  /// Runs one batch, whose geometries all have the same input size. 16-bit floats come back as
  /// float32. The outputs last until the next run.
  std::span<const Tensor> run(std::span<const Image> images,
                              std::span<const ResizeGeometry> geometries);
  std::span<const Tensor> run(const Image& image, const ResizeGeometry& geometry) {
    return run({&image, 1}, {&geometry, 1});
  }

 private:
  Tensor fill_input(std::span<const Image> images, std::span<const ResizeGeometry> geometries);

  PictureInput input_;
  PreprocessConfig preprocess_;
  bool sends_levels_;
  Options options_;
  Predictor predictor_;
  Arena input_memory_;
  std::vector<Tensor> raw_outputs_;
  std::vector<Tensor> outputs_;
};

}  // namespace skiff::vision
