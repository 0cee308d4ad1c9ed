// Runs a node whose sizes are new at every step, without keeping a plan (passes/decoder/eager.h).
#pragma once

#include "runtime/compiled_stage.h"

namespace skiff {

/// Where a node ran, as a profile names it.
struct EagerKernel {
  const char* kernel;
  std::string device;
};

/// Whether planning the node anew costs less than the reference kernel would.
bool repays_planning(const Node& node, std::span<const Tensor> operands);

/// Computes an Attention on a host back end, or an UpdateCache whose `result` is the cache itself.
/// Returns nothing for any other node, which is then for the reference kernels.
std::optional<EagerKernel> run_eagerly(const Node& node, std::span<const Tensor> operands,
                                       Tensor& result, ExecutionContext& execution);

}  // namespace skiff
