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
};
Cores find_cores();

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
