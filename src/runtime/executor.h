// Runs a StagedGraph for one predictor: static stages through cached plans, the rest on the host.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/compiled_stage.h"
#include "runtime/staged_graph.h"

namespace skiff {

class Reporter;

/// What to record of a run.
struct Trace {
  std::vector<StepProfile>* profile = nullptr;
  Reporter* reporter = nullptr;
};

class Executor {
 public:
  /// The shapes for which one stage keeps its plans; the least recently used goes first.
  static constexpr size_t kCachedShapes = 32;

  Executor(const StagedGraph& staged, ExecutionContext& execution);

  /// Outputs are treated as by CompiledStage::run.
  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, const Trace& trace);

 private:
  struct CachedStage {
    std::vector<Value> key;
    std::unique_ptr<CompiledStage> compiled;
  };

  struct StageState {
    std::vector<CachedStage> compiled;  ///< the most recently used first
    std::vector<Executor> children;
    std::vector<Tensor> inputs;  ///< these two are kept to save allocating
    std::vector<Tensor> outputs;
  };

  void run_stage(const Stage& stage, StageState& state, const Trace& trace);
  CompiledStage& compiled_for(const Stage& stage, StageState& state);
  void run_compiled(CompiledStage& compiled, const Stage& stage, std::span<const Value> key,
                    StageState& state, const Trace& trace);
  /// `destination` is the tensor that the caller gave for the first result, if any.
  std::vector<Tensor> run_on_host(const Node& node, std::span<Tensor> operands, Tensor destination,
                                  const Trace& trace);
  void run_dynamic(const Stage& stage, StageState& state, const Trace& trace);
  std::vector<Tensor> call(std::span<const Tensor> inputs, const Trace& trace);
  std::vector<Tensor> loop(const op::Loop& loop, std::vector<Tensor> operands, Trace trace);
  void release();

  const StagedGraph& staged_;
  ExecutionContext& execution_;
  std::vector<StageState> stages_;
  std::vector<Tensor> values_;
};

}  // namespace skiff
