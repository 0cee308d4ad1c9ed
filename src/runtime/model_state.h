// What a Model holds, and how tools and tests make one from a graph of their own.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "backend/weight_cache.h"
#include "base/limits.h"
#include "ir/network.h"
#include "platform/process_lock.h"
#include "runtime/lowered_model.h"
#include "skiff/model.h"

namespace skiff {

/// How far a network's graph has come.
enum class Progress : uint8_t {
  kImported,
  kOptimized,  ///< it is device-neutral, as passes/optimize.h gives it
  kLowered,    ///< it is in one form, and every back end gets that
};

struct [[gnu::visibility("hidden")]] Model::State {
  State(Network given, Progress progress);

  /// Made on the first request, from any thread. Most float models have one form.
  const LoweredModel& form(LoweringOptions::Quantized quantized, bool on_host) const;

  std::vector<std::string> layer_names;  ///< sorted; from before any layers were fused
  Network network;                       ///< device-neutral
  WeightCache packed_weights;
  Limits limits = skiff::limits();  ///< those in force when it was loaded

 private:
  bool has_forms_;
  bool has_attention_;
  mutable platform::ProcessLock::Holder holder_;
  mutable std::array<std::unique_ptr<const LoweredModel>, 6> forms_;
};

/// Optimises an imported graph. Where the network lists no inputs or no outputs, they are taken
/// from the graph and named input0, input1, ... and output0, output1, ...
Model make_model(Network network, Progress progress = Progress::kImported);

}  // namespace skiff
