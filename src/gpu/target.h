// The device as one predictor uses it.
#pragma once

#include <memory>

#include "backend/weight_cache.h"
#include "gpu/context.h"
#include "gpu/product_tiles.h"

namespace skiff::opencl {

struct Target {
  Device device;  ///< with its limits and its family as the options changed them
  std::shared_ptr<Context> context;
  WeightCache& weights;
  bool half = false;  ///< the precision is fp16
  mutable TileRanking tiles;

  const Family& family() const { return device.family; }
  const Driver& driver() const { return *device.driver; }
};

}  // namespace skiff::opencl
