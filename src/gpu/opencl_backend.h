#pragma once

#include "backend/backend.h"

namespace skiff::opencl {

/// Throws Error, with the cause, if the device cannot be used.
std::unique_ptr<Backend> make_backend(const BackendContext& context);

/// Does not throw: where there is no device, the one entry is unavailable and says why.
std::vector<DeviceInfo> list_devices();

}  // namespace skiff::opencl
