// Chooses each step's variant: a measured one if there is one, else the cost model's.
#pragma once

#include <map>

#include "backend/cancellation.h"
#include "gpu/command.h"

namespace skiff::opencl {

class Tuner {
 public:
  /// `budget` is for all of a predictor's plans together.
  Tuner(const Target& target, const DiskCache& cache, double budget);

  /// With `may_bake` the variant may have the step's sizes compiled in. Without `fixed_shapes` a
  /// step keeps the program that it had for the last shape, unless that would be far slower.
  Variant choose(const Step& step, int64_t group_limit, bool may_bake, bool fixed_shapes);

  bool has_time() const { return seconds_left_ > 0; }
  /// Times variants of the steps, the slowest steps first, until the budget or the variants run
  /// out. Returns whether choose() may now answer differently. The steps' memory is overwritten.
  bool tune(std::span<const Step> steps, bool may_bake, const Locate& locate,
            cl_command_queue profiling_queue, const Cancellation& cancelled);

 private:
  /// As the cache keeps it.
  struct Tuning {
    Variant variant;
    double budget = 0;  ///< of the search that found it; a larger one searches again
  };

  uint64_t key_of(const Step& step) const { return step.key ^ settings_; }
  const std::optional<Tuning>& tuning(const Step& step);

  const Target& target_;
  const DiskCache& cache_;
  uint64_t settings_;
  double budget_;
  double seconds_left_;
  std::map<uint64_t, std::optional<Tuning>> tunings_;
  std::map<uint64_t, Variant> last_choices_;
};

}  // namespace skiff::opencl
