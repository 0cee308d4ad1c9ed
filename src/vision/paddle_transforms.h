// The transforms that Paddle's toolkits list in their settings files.
#pragma once

#include <string>

#include "vision/document.h"
#include "vision/sheet.h"

namespace skiff::vision {

enum class Toolkit : uint8_t { kClasOrOcr, kDetection, kSegmentation };

/// What the rest of a file says about the meaning of its transforms.
struct Dialect {
  Toolkit toolkit;
  /// Only PaddleX names the model. It runs the other toolkits' lists with some defaults of its own.
  std::string model_name;
  std::string architecture;  ///< PaddleDetection's

  bool is_paddlex() const { return !model_name.empty(); }
};

/// Sets everything about the model's input.
void read_transforms(Sheet& sheet, const Entry& list, const Dialect& dialect);

}  // namespace skiff::vision
