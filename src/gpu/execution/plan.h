// Runs a region: compiles its dispatches, binds their memory, and launches them in order.
#pragma once

#include "gpu/execution/session.h"

namespace skiff::gpu {

/// The region as a list of launches. If a value overflows half in a run, the plan moves that layer
/// to fp32, lowers the region again and repeats the run.
std::unique_ptr<Plan> make_plan(GpuSession& session, const Graph& region);

}  // namespace skiff::gpu
