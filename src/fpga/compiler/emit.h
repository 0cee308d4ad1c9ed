// Writes the descriptors for placed layers.
#pragma once

#include <span>
#include <vector>

#include "fpga/compiler/place.h"

namespace skiff::fpga {

/// `streams` gives the address of each layer's table, if it has one, followed by its filters. The
/// last descriptor of each profiled node takes a stamp.
std::vector<Descriptor> emit(const Geometry& geometry, const Segment& segment,
                             const Placement& placement, std::span<const int64_t> streams);

}  // namespace skiff::fpga
