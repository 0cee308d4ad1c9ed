// The operators of ir/integers.h, which give the reference's very bits. Their int8 tensors lie in
// buffers, with the channels side by side. A graph has them only with precision "int8".
#pragma once

#include "gpu/kernel_table.h"
#include "gpu/lowering.h"

namespace skiff::gpu {

/// OUT_ZERO, OUT_MIN and OUT_MAX, for kernels/int8/integers.cl.
void describe_bounds(KernelSource& source, const QuantizedBounds& bounds);

/// A launch of a file that follows kernels/int8/integers.cl, with a work item for each slice of its
/// output.
void add_int8_items(GpuLowering& lowering, const Node& node, std::string_view file,
                    std::function<void(KernelSource&)> describe);

}  // namespace skiff::gpu
