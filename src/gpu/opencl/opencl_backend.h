// The GPU back end on OpenCL. No other header of this folder is for use outside it.
#pragma once

#include "backend/backend.h"
#include "backend/foreign_memory.h"

namespace skiff::gpu::opencl {

/// Throws Error, with the cause, if the device cannot be used.
std::unique_ptr<Backend> make_backend(const BackendContext& context);

/// A buffer for Tensor::view_opencl, on the device that make_backend would open.
std::shared_ptr<void> import_memory(const Options& options, int device_index,
                                    const ForeignMemory& memory);

/// Does not throw: where there is no device, the one entry is unavailable and says why.
std::vector<DeviceInfo> list_devices();

}  // namespace skiff::gpu::opencl
