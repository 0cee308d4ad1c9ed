// The settings that a model's own file carries. settings_as_metadata writes them.
#pragma once

#include "vision/config/layered_config.h"
#include "vision/config/toolkits/metadata_map.h"

namespace skiff::vision {

/// Whether the metadata holds files, or says that there are none. Then none is looked for.
bool has_stored_files(const Metadata& metadata);

/// Ultralytics' keys, RapidOCR's dictionary, the stored files unless the user names another, and
/// "skiff.NAME" for any setting, in that order.
void read_metadata(LayeredConfig& config, const Metadata& metadata);

}  // namespace skiff::vision
