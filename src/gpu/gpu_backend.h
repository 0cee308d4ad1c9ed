// The back end for any GPU, on a device that a driver has opened (see driver.h).
#pragma once

#include "gpu/execution/session.h"

namespace skiff::gpu {

std::unique_ptr<Backend> make_gpu_backend(const BackendContext& context, OpenedDevice opened);

/// An entry of skiff::devices().
DeviceInfo device_info(const std::string& name, const DeviceSpec& device);

}  // namespace skiff::gpu
