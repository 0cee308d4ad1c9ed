// Named sets of settings, each as a family of models was trained.
#pragma once

#include <string_view>

#include "vision/sheet.h"

namespace skiff::vision {

/// Sets everything about a model's input. `source` goes before the preset's name.
void apply_preset(Sheet& sheet, std::string_view name, std::string_view source);

/// Sets the input to the picture as it is, for a settings file to describe its steps from there.
void reset_input_settings(Sheet& sheet);

}  // namespace skiff::vision
