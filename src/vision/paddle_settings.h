// The YAML files of PaddleX, PaddleOCR, PaddleClas, PaddleDetection and PaddleSeg.
#pragma once

#include <string>

#include "vision/sheet.h"

namespace skiff::vision {

/// `post_process` is the name that PaddleOCR gives this kind of model's last step, or empty for
/// other models: the file of another kind of model is refused, and so is a step that Skiff lacks.
void read_paddle_settings(Sheet& sheet, const std::string& text, std::string_view post_process);

/// The path of the labels or dictionary that the file refers to, as it is written there. Empty if
/// there is none, or if the file lists the names itself.
std::string referred_names_file(const std::string& text);

}  // namespace skiff::vision
