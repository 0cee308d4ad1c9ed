// Makes half precision prove itself, on a device that chose it by default.
//
// How much fp16 loses depends on the weights and on the input, and only a run in fp32 tells. So
// some inputs are also run in fp32, before their answer is given. If an output is too far off, the
// layers that cause it move to fp32 for good. Those layers and the inputs that passed are kept in
// the cache folder, for this model's weights and this device, so a later process checks only what
// is new.
//
// Inputs are told apart by kind (input_sample.h), so that passing on a warm-up's zeros says nothing
// about photos. The first few of each kind are checked, and then ever fewer.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "backend/disk_cache.h"
#include "runtime/engine.h"

namespace skiff {

class HalfGuard {
 public:
  /// Gives the engine, which has no plans yet, the layers that are remembered.
  HalfGuard(const Model::State& model, const BackendContext& context, Engine& engine);

  /// Checks these inputs if they are due, and repairs the engine. Otherwise allocates nothing.
  void before_run(std::span<const Tensor> inputs);
  /// Remembers the layers that overflowed.
  void after_run();

 private:
  using Outputs = std::vector<Tensor>;

  bool is_due(std::span<const Tensor> inputs, uint64_t identity, bool on_host);
  void check(std::span<const Tensor> inputs, bool on_host);
  /// Returns whether it moved any layer.
  bool repair(std::span<const Tensor> inputs, const Outputs& found, const Outputs& expected);
  /// A run on an engine of its own. `weights` keeps that engine's packed weights out of the
  /// model's.
  Outputs trial(std::span<const Tensor> inputs, const std::string& device, const char* precision,
                std::vector<std::string> fp32_layers, WeightCache& weights) const;
  void recall();
  void remember();

  const Model::State& model_;
  const BackendContext& context_;
  Engine& engine_;
  Fp32Layers& fp32_layers_;
  std::vector<std::string> layers_;  ///< all, in running order
  DiskCache cache_;
  uint64_t key_ = 0;
  size_t remembered_layers_ = 0;

  /// For each input and kind, the identities of the runs that passed.
  std::map<uint64_t, std::vector<uint64_t>> passed_;
  std::vector<uint64_t> kinds_;  ///< of this run's inputs
  uint64_t last_identity_ = 0;
  uint64_t new_inputs_ = 0;
};

/// An engine as a predictor uses it: behind a guard, where its device needs one.
class GuardedEngine : public Engine {
 public:
  /// `context` must outlive it.
  GuardedEngine(const Model::State& model, const std::string& device,
                const BackendContext& context);

  void run_guarded(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                   const Trace& trace = {});

 private:
  const Model::State& model_;
  const BackendContext& context_;
  const bool needs_guard_;
  std::optional<HalfGuard> guard_;  ///< made at the first run, since it reads every weight
};

}  // namespace skiff
