// A decoder's keys and values in the device's memory, where they stay from run to run.
#pragma once

#include "backend/backend.h"
#include "gpu/target.h"

namespace skiff::gpu {

/// As Backend::make_cache. It waits for its copies.
DeviceCache allocate_cache(const GpuTarget& target, CommandQueue& queue, const Type& type,
                           const Tensor& kept, int64_t rows);

/// The buffer of a value that is such a cache; else null.
inline void* cache_buffer(const Graph& graph, ValueId id) {
  return graph.constant(id).opencl_buffer();
}

}  // namespace skiff::gpu
