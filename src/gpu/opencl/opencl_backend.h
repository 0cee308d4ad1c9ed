// The GPU back end on OpenCL. No other header of this folder is for use outside it.
#pragma once

#include "backend/backend.h"

namespace skiff::gpu::opencl {

/// Throws Error, with the cause, if the device cannot be used.
std::unique_ptr<Backend> make_backend(const BackendContext& context);

/// Does not throw: where there is no device, the one entry is unavailable and says why.
std::vector<DeviceInfo> list_devices();

}  // namespace skiff::gpu::opencl
