// One kernel launch of a plan, and the ways in which it could be made.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gpu/view.h"

namespace skiff::gpu {

/// The settings that change a kernel's speed, and not what it computes.
struct Variant {
  /// A work item's tile, and the turns of its inner loop that are in flight together.
  int16_t pixels = 1;
  int16_t slices = 1;
  int16_t unroll = 1;
  /// The three sides of a work-group.
  int16_t lanes = 1;
  int16_t rows = 1;
  int16_t split = 1;
  int16_t staged = 0;  ///< the input passes through local memory
  int16_t baked = 0;   ///< sizes are constants of the program, and not its arguments

  int64_t group_size() const { return int64_t{lanes} * rows * split; }
  bool operator==(const Variant&) const = default;
};

struct Candidate {
  Variant variant;
  double seconds = 0;  ///< by the cost model; 0 where there is none
};

/// A program with its arguments: memory, then local memory, then numbers in vectors of 16.
struct Launch {
  ProgramSource source;
  std::vector<Storage*> storages;  ///< null stands for the status words
  int64_t local_bytes = 0;
  std::vector<int32_t> numbers;
  /// The numbers that are offsets into a storage, to which its own place in a buffer is added.
  std::vector<std::pair<size_t, const Storage*>> offsets;
  /// The number that tells the host which dispatch is reporting, if this one can report.
  std::optional<size_t> mark;
  Grid grid;

  /// With the gap that may lie before the first vector of numbers.
  int64_t argument_bytes() const;
};

struct Dispatch {
  std::string kernel;
  /// The variants whose work-groups are within a limit, the most promising first. Never empty.
  std::function<std::vector<Candidate>(int64_t group_limit)> candidates;
  std::function<Launch(const Variant&)> launch;
  bool worth_tuning = false;

  /// The rest is filled in by GpuLowering::add.
  std::vector<std::string> layers;  ///< the names of the nodes that it computes, the last first
  std::string description;          ///< of the last of them
  bool half = false;
  int64_t macs = 0;
  int64_t bytes = 0;
  uint64_t key = 0;  ///< equal for dispatches that share their best variant
};

/// Whether the device can run a work-group of this variant.
bool fits_device(const Variant& variant, const DeviceSpec& device, int64_t group_limit);

/// The candidates of a kernel that has no setting but the size of its one-dimensional groups.
std::vector<Candidate> group_sizes(const DeviceSpec& device, int64_t group_limit);

void sort_by_seconds(std::vector<Candidate>& candidates);

}  // namespace skiff::gpu
