#pragma once

#include "ir/graph.h"
#include "skiff/model.h"

namespace skiff::tools {

/// A model of a bare graph. Its inputs and outputs are named by their positions.
Model model_of(Graph graph);

}  // namespace skiff::tools
