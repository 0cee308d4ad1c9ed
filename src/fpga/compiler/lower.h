// From a graph's nodes to the hardware's layers.
#pragma once

#include "fpga/compiler/layers.h"

namespace skiff::fpga {

/// Lowers nodes from `next` on, and advances it. Stops where the host has to step in, as between
/// two float layers. Values from before `next` are imported, and those needed later are exported.
Segment lower(const Geometry& geometry, const Graph& graph, const Uses& uses, size_t& next);

}  // namespace skiff::fpga
