// How a picture becomes a model's input, parsed from the settings.
#pragma once

#include "vision/config/layered_config.h"
#include "vision/preprocess/resample.h"

namespace skiff::vision {

struct PreprocessConfig {
  ResizeConfig resize;
  PixelConversion conversion;
};

ResizeConfig read_resize_config(LayeredConfig& config);
/// Without `normalises`, for a model that takes bytes, the values are the levels.
PreprocessConfig read_preprocess_config(LayeredConfig& config, const ResizeConfig& resize,
                                        bool normalises = true);

}  // namespace skiff::vision
