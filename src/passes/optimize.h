#pragma once

#include "ir/graph.h"

namespace skiff {

/// The passes that run once for a model, whatever its input shapes: all that rewrite weights.
/// Inputs and outputs keep their order and their types.
Graph optimize(Graph graph);

}  // namespace skiff
