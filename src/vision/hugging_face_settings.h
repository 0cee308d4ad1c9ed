// Hugging Face's config.json and preprocessor_config.json, as transformers and timm write them.
#pragma once

#include <string>

#include "vision/sheet.h"

namespace skiff::vision {

/// Many programs have a config.json. Whether this one describes a model for pictures.
bool is_model_config(const std::string& text);

/// `fixed` is the size of the model's input, or 0x0 where that is free.
void read_model_config(Sheet& sheet, const std::string& text, Size fixed);
/// Call it after read_model_config: a file that names no processor has its model's usual one.
void read_processor_config(Sheet& sheet, const std::string& text, Size fixed);

}  // namespace skiff::vision
