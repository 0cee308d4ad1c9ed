#pragma once

#include <ctime>

namespace skiff {

/// Seconds on a clock that never goes back.
inline double now_seconds() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

}  // namespace skiff
