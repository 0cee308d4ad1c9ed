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
  /// The same, with its eager nodes marked. An output may be the very tensor of an input, which it
  /// then updates in place.
  kPrepared,
};

struct [[gnu::visibility("hidden")]] Model::State {
  /// Graphs that are made from one model share its `packed` weights.
  State(Network given, Progress progress, std::shared_ptr<WeightCache> packed = nullptr);

  /// Made on the first request, from any thread. Most float models have one form.
  const LoweredModel& form(LoweringOptions::Quantized quantized, bool on_host) const;

  /// The whole graph in one form, for a Decoder to make its own from.
  const Graph& lowered_graph(LoweringOptions::Quantized quantized) const;

  std::vector<std::string> layer_names;  ///< sorted; from before any layers were fused
  Network network;                       ///< device-neutral
  std::shared_ptr<WeightCache> shared_weights;
  WeightCache& packed_weights = *shared_weights;
  const bool updates_in_place;
  Limits limits = skiff::limits();  ///< those in force when it was loaded

 private:
  bool has_forms_;
  bool has_host_form_;
  mutable platform::ProcessLock::Holder holder_;
  mutable std::array<std::unique_ptr<const LoweredModel>, 6> forms_;
  mutable std::array<std::unique_ptr<const Graph>, 3> lowered_graphs_;
};

/// Optimises an imported graph. Where the network lists no inputs or no outputs, they are taken
/// from the graph and named input0, input1, ... and output0, output1, ...
Model make_model(Network network, Progress progress = Progress::kImported);

}  // namespace skiff
