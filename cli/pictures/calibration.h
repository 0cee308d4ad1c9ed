// A folder of pictures as the quantiser's samples, prepared as the model's task will prepare them.
#pragma once

#include "skiff/vision.h"
#include "tools/quantize/quantize.h"

namespace skiff::cli {

/// Prints the settings in use, and sets `metadata` to what the new file must carry. Throws Error
/// where neither `given` nor the model settles how to prepare a picture.
tools::Samples picture_samples(const Model& model, const std::vector<std::string>& files,
                               vision::Settings given,
                               std::map<std::string, std::string>& metadata);

}  // namespace skiff::cli
