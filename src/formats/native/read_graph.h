// From the index's messages to a graph. The file gives only the inputs' types: every other comes
// from a shape rule, so a node that is read has passed the same checks as an imported one.
#pragma once

#include <span>

#include "formats/native/record.h"
#include "ir/graph.h"

namespace skiff::native {

Type read_type(const Record& port);

/// Throws Unsupported, naming them all, if the graph has operators that this library lacks.
Graph read_graph(const Record& graph, std::span<const Tensor> tensors);

}  // namespace skiff::native
