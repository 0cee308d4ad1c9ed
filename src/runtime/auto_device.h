// device="auto": a GPU is often slower than the CPU on a small model, and only a run tells.
#pragma once

#include <memory>
#include <span>

#include "runtime/precision/half_guard.h"

namespace skiff {

/// Times the model on these inputs on every device, keeps the fastest, and notes it in the cache
/// folder, so that a later process need not measure.
std::unique_ptr<GuardedEngine> fastest_engine(const Model::State& model,
                                              const BackendContext& context,
                                              std::span<const Tensor> inputs);

}  // namespace skiff
