// The YAML files of PaddleX, PaddleOCR, PaddleClas, PaddleDetection and PaddleSeg.
#pragma once

#include <string>

#include "vision/config/layered_config.h"
#include "vision/config/toolkits/document.h"

namespace skiff::vision {

/// Refuses the file of another kind of model than `post_process` of ModelFacts says, and a step
/// that Skiff lacks.
void read_paddle_settings(LayeredConfig& config, const std::string& text);

/// The path of the labels or dictionary that the file refers to, as it is written there. Empty if
/// there is none, or if the file lists the names itself.
std::string referred_names_file(const std::string& text);

enum class PaddleToolkit : uint8_t { kClasOrOcr, kDetection, kSegmentation };

/// What the rest of a file says about the meaning of its transforms.
struct PaddleDialect {
  PaddleToolkit toolkit;
  /// Only PaddleX names the model. It runs the other toolkits' lists with some defaults of its own.
  std::string model_name;
  std::string architecture;  ///< PaddleDetection's

  bool is_paddlex() const { return !model_name.empty(); }
};

/// Sets everything about the model's input.
void read_transforms(LayeredConfig& config, const DocumentNode& list, const PaddleDialect& dialect);

}  // namespace skiff::vision
