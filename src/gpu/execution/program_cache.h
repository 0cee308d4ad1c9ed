// The programs of one DeviceContext, in memory and on disk. All its predictors share them.
//
// Where each build has a large fixed cost, sources are built in bundles. The disk then holds the
// bundle's binary, and for each of its sources a link to it.
#pragma once

#include <map>
#include <mutex>

#include "backend/disk_cache.h"
#include "gpu/driver.h"

namespace skiff::gpu {

uint64_t hash_of(const ProgramSource& source);

struct BuildSettings {
  size_t bundle_size = 1;  ///< the most sources that are built as one program
  /// Once this is set, no further build begins, and Error is thrown.
  const Cancellation* cancelled = nullptr;
};

/// The owner of each DiskCache must cover DeviceContext::kernels_hash().
class ProgramCache {
 public:
  ProgramCache(const DeviceContext& context, bool builds_in_parallel);

  /// A program for each source: from memory, from the disk, or built on several threads.
  std::vector<CompiledProgram> get(std::span<const ProgramSource* const> sources,
                                   const DiskCache& cache, const BuildSettings& settings);
  CompiledProgram get(const ProgramSource& source, const DiskCache& cache) {
    return get(std::array{&source}, cache, {}).front();
  }
  /// Makes get() find one that was compiled for a trial.
  void keep(const ProgramSource& source, const CompiledProgram& program, const DiskCache& cache);

 private:
  /// A source, and where its program is to go.
  struct Wanted {
    const ProgramSource* source;
    CompiledProgram* program;
  };

  void load(std::span<const Wanted> missing, const DiskCache& cache);
  void build(std::span<const Wanted> bundle, const DiskCache& cache);
  void deliver(const Wanted& wanted, const CompiledProgram& bundle, size_t index,
               const DiskCache& cache);
  void save(uint64_t key, const CompiledProgram& program, const DiskCache& cache) const;
  CompiledProgram recall(uint64_t key);
  void remember(uint64_t key, const CompiledProgram& program);

  const DeviceContext& context_;
  size_t threads_;
  std::mutex mutex_;
  std::map<uint64_t, CompiledProgram> programs_;
};

}  // namespace skiff::gpu
