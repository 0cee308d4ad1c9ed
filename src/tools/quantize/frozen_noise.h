// The quantiser compares many variants of a model, each on its own choice of samples. No seed would
// make those draw alike, so their noise comes from a table instead.
#pragma once

#include "ir/graph.h"

namespace skiff::tools::quantizer {

/// Makes each Random give the same on every run, and in every graph that has a node of its name.
void freeze_noise(Graph& graph);

}  // namespace skiff::tools::quantizer
