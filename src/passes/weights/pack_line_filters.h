// Speech models are mostly convolutions along one axis. A plan packs a Conv's filters for the
// algorithm that suits its shape, and the model must keep their source for the next shape. Filters
// that are a plain matrix product at every length need neither, and are packed once instead.
#pragma once

#include "ir/graph.h"

namespace skiff::passes {

/// Makes a PackedMatMul of each such Conv, if the graph has 16 MiB of their float32 filters, and
/// frees each source as it goes. It comes after the passes that rewrite weights.
void pack_line_filters(Graph& graph);

}  // namespace skiff::passes
