// The programs of one DeviceContext, in memory and on disk. All its predictors share them.
#pragma once

#include <map>
#include <mutex>

#include "backend/disk_cache.h"
#include "gpu/driver.h"

namespace skiff::gpu {

uint64_t hash_of(const ProgramSource& source);

/// The owner of each DiskCache must cover DeviceContext::kernels_hash().
class ProgramCache {
 public:
  ProgramCache(const DeviceContext& context, bool builds_in_parallel)
      : context_(context), builds_in_parallel_(builds_in_parallel) {}

  /// A program for each source: from memory, from the disk, or built on several threads.
  std::vector<CompiledProgram> get(std::span<const ProgramSource* const> sources,
                                   const DiskCache& cache);
  CompiledProgram get(const ProgramSource& source, const DiskCache& cache) {
    return get(std::array{&source}, cache).front();
  }
  /// Makes get() find one that was compiled for a trial.
  void keep(const ProgramSource& source, const CompiledProgram& program, const DiskCache& cache);

 private:
  void save(const ProgramSource& source, const CompiledProgram& program,
            const DiskCache& cache) const;
  CompiledProgram recall(uint64_t key);
  void remember(uint64_t key, const CompiledProgram& program);

  const DeviceContext& context_;
  bool builds_in_parallel_;
  std::mutex mutex_;
  std::map<uint64_t, CompiledProgram> programs_;
};

}  // namespace skiff::gpu
