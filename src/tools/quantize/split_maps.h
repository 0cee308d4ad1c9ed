// Undoes fusion as far as integers need it: hard_swish(a) + b becomes a function of one tensor,
// which is a table, and a sum of two.
#pragma once

#include "ir/graph.h"

namespace skiff::tools::quantizer {

/// Leaves a Map whole if its tensors meet in anything but sums and products.
Graph split_maps(Graph graph);

}  // namespace skiff::tools::quantizer
