// Chooses each dispatch's variant: a measured one if there is one, else the cost model's.
#pragma once

#include <map>

#include "backend/cancellation.h"
#include "gpu/execution/bound_kernel.h"
#include "gpu/execution/program_cache.h"

namespace skiff::gpu {

class Tuner {
 public:
  /// `budget` is for all of a predictor's plans together.
  Tuner(const GpuTarget& target, ProgramCache& programs, const DiskCache& cache, double budget);

  /// With `may_bake` the variant may have the dispatch's sizes compiled in. Without `fixed_shapes`
  /// a dispatch keeps the program that it had for the last shape, unless that would be far slower.
  Variant choose(const Dispatch& dispatch, int64_t group_limit, bool may_bake, bool fixed_shapes);

  bool has_time() const { return seconds_left_ > 0; }
  /// Times variants of the dispatches, the slowest dispatches first, until the budget or the
  /// variants run out. Returns whether choose() may now answer differently. The dispatches' memory
  /// is overwritten.
  bool tune(std::span<const Dispatch> dispatches, bool may_bake, const Locate& locate,
            CommandQueue& queue, const Cancellation& cancelled);

 private:
  /// As the cache keeps it.
  struct Tuning {
    Variant variant;
    double budget = 0;  ///< of the search that found it; a larger one searches again
  };

  uint64_t key_of(const Dispatch& dispatch) const { return dispatch.key ^ settings_; }
  const std::optional<Tuning>& tuning(const Dispatch& dispatch);

  const GpuTarget& target_;
  ProgramCache& programs_;
  const DiskCache& cache_;
  uint64_t settings_;
  double budget_;
  double seconds_left_;
  std::map<uint64_t, std::optional<Tuning>> tunings_;
  std::map<uint64_t, Variant> last_choices_;
};

}  // namespace skiff::gpu
