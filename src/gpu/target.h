// The device as one predictor uses it.
#pragma once

#include <memory>

#include "backend/weight_cache.h"
#include "gpu/driver.h"
#include "gpu/gemm_tiles.h"

namespace skiff::gpu {

struct GpuTarget {
  DeviceSpec device;  ///< with its limits and its family as the options changed them
  std::shared_ptr<DeviceContext> context;
  WeightCache& weights;
  bool half = false;  ///< the precision is fp16
  mutable TileRanking tiles;

  const GpuFamily& family() const { return device.family; }
};

}  // namespace skiff::gpu
