// What a file says about its inputs and outputs, as the text that Model::metadata gives.
// docs/tflite.md lists the keys.
#pragma once

#include "formats/tflite/budget.h"
#include "formats/tflite/schema.h"

namespace skiff::tflite {

using Metadata = std::map<std::string, std::string>;

/// `file` may end in a zip file with the labels.
Metadata read_metadata(const ModelDef& model, int64_t subgraph, Bytes file, Budget& budget);

}  // namespace skiff::tflite
