// A planned region: its steps, the buffers that they address, and the loop that runs them.
#pragma once

#include <memory>
#include <vector>

#include "backend/backend.h"
#include "base/pages.h"
#include "cpu/cpu_info.h"
#include "cpu/isa_table.h"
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
  /// Null unless their precision was asked for. The layers named here do not use them.
  const HalfKernels* halves = nullptr;
  std::vector<std::string> fp32_layers;
  Slabs slabs;
  /// Only grows, so any number of cached plans cost the memory of the largest.
  std::shared_ptr<std::byte> arena;
  int64_t arena_bytes = 0;
};

struct CpuPlan final : Plan {
  struct Placement {
    int buffer;
    int64_t offset;
  };

  explicit CpuPlan(Resources& shared) : resources(shared) {}

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
           std::vector<StepProfile>* profile) override;

  Resources& resources;
  std::vector<Step> steps;
  /// The region's inputs, then its outputs, then constants and blocks of the arena.
  std::vector<std::byte*> buffers;
  std::vector<Placement> in_arena;
  std::vector<std::shared_ptr<const void>> constants;
  /// Each thread's registers and scratch lie at the start of the arena.
  int64_t thread_bytes = 0;
};

}  // namespace skiff::cpu
