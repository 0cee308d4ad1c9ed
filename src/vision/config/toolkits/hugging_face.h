// Hugging Face's config.json and preprocessor_config.json, as transformers and timm write them.
#pragma once

#include <string>

#include "vision/config/layered_config.h"

namespace skiff::vision {

/// Many programs have a config.json. Whether this one describes a model for pictures.
bool is_model_config_json(const std::string& text);

void read_config_json(LayeredConfig& config, const std::string& text);
/// Call it after read_config_json: a file that names no processor has its model's usual one.
void read_preprocessor_json(LayeredConfig& config, const std::string& text);

}  // namespace skiff::vision
