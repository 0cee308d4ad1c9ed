// A static stage at one set of input shapes: specialised, partitioned and planned.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/memory.h"
#include "passes/run_passes.h"
#include "runtime/partition.h"

namespace skiff {

/// What the compiled stages of one predictor share.
struct ExecutionContext {
  const Options& options;
  const Cancellation& cancelled;
  WeightCache& weights;
  std::vector<Device> devices;
  const RunCount* runs = nullptr;
  Arena arena;                   ///< for the tensors that pass between regions
  int64_t trips = 0;             ///< of all the loops in this run
  int64_t draws = 0;             ///< of noise, in this run
  int64_t accelerated_macs = 0;  ///< of this run, off the host
  PassObserver observer;         ///< sees each new shape being compiled

  void throw_if_cancelled() const;
};

/// What a CompiledStage is planned from. It is large, so a CompiledStage does not keep it.
struct PartitionedGraph {
  /// `inputs` are as for specialize().
  PartitionedGraph(const Graph& stage, std::span<const Value> inputs,
                   const ExecutionContext& execution);

  Graph graph;
  Partition parts;
};

class CompiledStage {
 public:
  CompiledStage(PartitionedGraph partitioned, ExecutionContext& execution);

  /// An output of the right type is written in place, and any other is replaced by a new tensor.
  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
           std::vector<StepProfile>* profile);

 private:
  /// Where a tensor at the edge of a region lies.
  struct ValueLocation {
    enum Kind : uint8_t { kNowhere, kInput, kOutput, kArena } kind = kNowhere;
    int64_t at = 0;  ///< the number of the input or output, or the offset in the arena
    Value value;
  };

  struct PlannedRegion {
    const Device* device;
    std::unique_ptr<Plan> plan;
    std::vector<ValueId> inputs;
    std::vector<ValueId> outputs;
    std::vector<Tensor> tensors;  ///< the inputs, then the outputs; kept to save allocating
  };

  void assign_locations(const Graph& graph);
  Tensor locate(ValueId id, std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                const std::byte* arena) const;

  ExecutionContext& execution_;
  std::vector<ValueId> outputs_;
  std::vector<PlannedRegion> steps_;
  /// PlannedRegion and outputs_ number their values by this list.
  std::vector<ValueLocation> locations_;
  int64_t arena_bytes_ = 0;
  int64_t accelerated_macs_ = 0;
};

}  // namespace skiff
