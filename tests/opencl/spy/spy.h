// A driver that passes every call on to the real one, counts them, and can be told to misbehave.
// It offers nothing newer than OpenCL 1.2.
#pragma once

#include <atomic>
#include <functional>
#include <string>

struct Spy {
  std::atomic<long> live_objects = 0;
  std::atomic<long> live_bytes = 0;  ///< of buffers and images that are not constants
  std::atomic<long> compiles = 0;    ///< programs made from source
  std::atomic<long> images = 0;
  std::atomic<long> launches = 0;
  std::atomic<long> timed_launches = 0;
  long unflushed = 0;
  long most_unflushed = 0;
  size_t largest_group = 0;

  /// The rest is for tests to set.
  bool has_platforms = true;
  bool refuses_binaries = false;
  std::string missing_function;
  std::string driver_version;
  size_t kernel_group_limit = 0;
  /// The call that brings this to 0 fails.
  std::atomic<long> calls_to_failure = 0;
  std::function<void()> on_launch;
};
