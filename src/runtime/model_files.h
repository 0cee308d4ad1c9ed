// Paddle-Lite's interfaces name a graph's weights file, which may then have any name. Model::load
// would look for one that is named after the graph.
#pragma once

#include <string>

#include "skiff/model.h"

namespace skiff {

/// The model knows the two files, so packing it replaces neither.
Model load_model_files(const std::string& graph, const std::string& parameters,
                       const Limits& limits = {});

}  // namespace skiff
