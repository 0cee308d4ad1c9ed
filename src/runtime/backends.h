// The list of back ends, and the chain of them that one predictor uses.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "backend/foreign_memory.h"

namespace skiff {

struct Device {
  std::unique_ptr<Backend> backend;
  bool is_host;  ///< whether it computes in the host's memory
};

/// The device that `name` asks for, then its fallbacks, ending with the reference kernels.
/// Sets context.device_index itself. Throws Error for a name that does not exist.
std::vector<Device> open_devices(const std::string& name, BackendContext context);

/// The device's handle to the memory. Throws Error if options.device cannot read it in place.
std::shared_ptr<void> import_memory(const Options& options, const ForeignMemory& memory);

/// The back ends that a trimmed build may be asked to keep.
std::vector<std::string> backend_names();

/// Runs any static node through the reference kernels.
std::unique_ptr<Backend> make_reference_backend(const BackendContext& context);

}  // namespace skiff
