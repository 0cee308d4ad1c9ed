// Decides which back end runs each node of a specialised graph, and groups the nodes into regions.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/backends.h"

namespace skiff {

struct DeviceChoice {
  size_t device = 0;   ///< an index into the chain
  std::string reason;  ///< why that is not 0
};

struct DeviceRegion {
  size_t device = 0;
  std::vector<int> nodes;
};

struct Partition {
  std::vector<DeviceChoice> placements;  ///< for each node
  std::vector<DeviceRegion> regions;     ///< in running order
};

/// A node goes to the first device that supports it. An island on an accelerator that saves less
/// than its transfers cost goes back to the host. Under Options::strict nothing goes back, and it
/// is an Unsupported error, which lists them, if nodes would leave an accelerator.
Partition partition(const Graph& graph, std::span<const Device> devices, const Options& options);

/// The error for `nodes`, given as "node (reason)", that strict keeps from leaving `device`.
[[noreturn]] void refuse_fallback(const Backend& device, std::span<const std::string> nodes);

}  // namespace skiff
