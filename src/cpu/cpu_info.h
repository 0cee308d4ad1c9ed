// This machine's cores and caches, from cpuinfo, and two instructions that C++ cannot spell.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace skiff::cpu {

struct Cores {
  /// How many threads pay: one for each fast physical core that this thread may use, within the
  /// CPU quota of a container.
  int count = 1;
  /// The fast ones among the allowed CPUs; empty when all are equally fast.
  std::vector<int> fast;
  /// Whether the allowed CPUs differ in their current_core_speed().
  bool are_unlike = false;
};
Cores find_cores();

/// That of the core that this thread is on, where a little one has 1. Only for unlike cores.
int current_core_speed();

/// One core's data caches, in bytes. Drivers size their blocks as fractions of these, which were
/// tuned at the default sizes.
struct CacheSizes {
  int64_t l1 = 32 << 10;
  int64_t l2 = 512 << 10;

  /// Virtual machines and emulators report nothing, or anything. A size that no core has becomes
  /// the default, and any other is kept within a factor of two of it.
  static CacheSizes bounded(int64_t l1, int64_t l2);
};
/// Those of the first fast core, wherever this thread may run, so that all runs block alike.
CacheSizes find_cache_sizes();

std::string processor_name();

/// Tells the core that this thread is only waiting.
void relax();

/// While one lives, this thread takes subnormal floats as zero. Trained weights hold some, and each
/// costs many cores a hundred cycles.
class FlushSubnormals {
 public:
  explicit FlushSubnormals(bool enabled);
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
  ~FlushSubnormals();

 private:
  bool enabled_;
  uint64_t saved_ = 0;
};

}  // namespace skiff::cpu
