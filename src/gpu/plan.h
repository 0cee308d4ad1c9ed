#pragma once

#include "gpu/executor.h"

namespace skiff::opencl {

/// The region as a list of launches. If a value overflows half in a run, the plan moves that layer
/// to fp32, lowers the region again and repeats the run.
std::unique_ptr<Plan> make_plan(Executor& executor, const Graph& region);

}  // namespace skiff::opencl
