// Tells the parts of a text reader by how they are built. Their outputs' shapes do not: a
// segmenter, a YOLO and any classifier of two classes have the same.
#pragma once

#include <string_view>

#include "skiff/model.h"

namespace skiff::tools {

/// "ppocr-det", "ppocr-rec", "ppocr-cls" or "ppocr-v5-cls"; empty for any other model.
std::string_view text_preset_of(const Model& model);

}  // namespace skiff::tools
