// The files that an ONNX model keeps its weights in, without loading it.
#pragma once

#include <set>
#include <string>

#include "base/file.h"

namespace skiff {

/// As the model spells them, relative to its folder. Empty for any other format. Throws Error if
/// the model is cut short or damaged.
std::set<std::string> external_data_files(Bytes model);

}  // namespace skiff
