// Launches, transfers and timing on an OpenCL queue.
#pragma once

#include "gpu/opencl/context.h"

namespace skiff::gpu::opencl {

/// The caller's queue, or a new one if that is null. It must not outlive the context.
std::unique_ptr<CommandQueue> open_queue(const ClDevice& device, const ClContext& context,
                                         cl_command_queue callers);

}  // namespace skiff::gpu::opencl
