#pragma once

#include "backend/backend.h"
#include "cpu/cpu_info.h"

namespace skiff::cpu {

/// Throws Error, with the cause, if the device cannot be used.
std::unique_ptr<Backend> make_backend(const BackendContext& context);
/// The same, but blocks are sized for these caches and not for this machine's.
std::unique_ptr<Backend> make_backend_for(const BackendContext& context, const CacheSizes& caches);

/// Does not throw: where there is no device, the one entry is unavailable and says why.
std::vector<DeviceInfo> list_devices();

}  // namespace skiff::cpu
