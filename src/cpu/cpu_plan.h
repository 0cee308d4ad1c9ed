// A planned region: its steps, the buffers that they address, and the loop that runs them.
#pragma once

#include <memory>
#include <vector>

#include "backend/backend.h"
#include "base/pages.h"
#include "cpu/cpu_info.h"
#include "cpu/isa_table.h"
#include "cpu/schedule/arena_layout.h"
#include "cpu/schedule/branches.h"
#include "cpu/step.h"
#include "cpu/thread_pool.h"

namespace skiff::cpu {

/// What all the plans of one back end share.
struct Resources {
  /// Makes the arena at least so large, and may lose its content.
  void reserve_arena(int64_t bytes);

  InstructionSets instruction_sets;  ///< the best first
  ThreadPool pool;
  CacheSizes caches;
  WeightCache& weights;
  const Cancellation& cancelled;
  FindsBranches* find_branches;
  /// Null unless their precision was asked for. The layers named here do not use them.
  const HalfKernels* halves = nullptr;
  std::vector<std::string> fp32_layers;
  Slabs slabs;
  /// Only grows, so any number of cached plans cost the memory of the largest.
  std::shared_ptr<std::byte> arena;
  int64_t arena_bytes = 0;
};

struct CpuPlan final : Plan {
  /// Steps that one thread takes in turn, while others take the other branches of the fork.
  struct Branch {
    Range steps;
    int64_t next = 0;  ///< in a run, the first that the thread has left undone
  };
  using Fork = std::vector<Branch>;

  explicit CpuPlan(Resources& shared) : resources(shared) {}

  /// Puts the steps in the order of the layers, and notes their forks.
  void follow(const Layers& layers);

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
           std::vector<StepProfile>* profile) override;

  Resources& resources;
  std::vector<Step> steps;
  std::vector<Fork> forks;
  /// The region's inputs, then its outputs, then constants and blocks of the arena.
  std::vector<std::byte*> buffers;
  std::vector<ArenaLayout::Placement> in_arena;  ///< from the end of the threads' own memory
  std::vector<std::shared_ptr<const void>> constants;
  /// Each thread's registers and scratch lie at the start of the arena.
  int64_t thread_bytes = 0;

 private:
  /// A step as the body of a loop. It outlives the run, so every core keeps a copy in its cache.
  struct StepLoop {
    void operator()(int64_t index, int thread) const;

    const CpuPlan* plan;
    const Step* step;
  };

  void run_steps(Range range, std::vector<StepProfile>* profile);
  void run_fork(Fork& fork);

  std::vector<StepLoop> loops_;  // by step
};

}  // namespace skiff::cpu
