// The metadata that Ultralytics writes into an export, and what its own predictor makes of it.
#pragma once

#include "vision/config/layered_config.h"
#include "vision/config/toolkits/metadata_map.h"

namespace skiff::vision {

/// Does nothing for another toolkit's keys.
void read_ultralytics(LayeredConfig& config, const Metadata& metadata);

}  // namespace skiff::vision
