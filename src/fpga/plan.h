// Compiles a region into programs for the accelerator, and runs them.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "backend/backend.h"
#include "base/memory.h"
#include "fpga/driver/driver.h"

namespace skiff::fpga {

/// What the plans of one predictor share.
struct Accelerator {
  std::shared_ptr<Driver> driver;
  std::string name;
  bool simulated = false;
  const Cancellation& cancelled;
  Arena staging;            ///< floats on their way to int8
  int64_t arena_bytes = 0;  ///< the most that a plan's maps take of the shared buffer
};

std::unique_ptr<Plan> make_plan(Accelerator& accelerator, const Graph& region);

}  // namespace skiff::fpga
