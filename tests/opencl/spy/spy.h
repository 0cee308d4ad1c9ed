// A driver that passes every call on to the real one, counts them, and can be told to misbehave.
// It offers nothing newer than OpenCL 1.2, but for the extensions that a test makes the device
// list.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <string>

struct Spy {
  std::atomic<long> live_objects = 0;
  std::atomic<long> live_bytes = 0;  ///< of buffers and images that are not constants
  std::atomic<long> compiles = 0;    ///< programs made from source
  std::atomic<long> images = 0;
  std::atomic<long> launches = 0;
  std::atomic<long> timed_launches = 0;
  std::atomic<long> recordings = 0;  ///< of Qualcomm's kind, that exist
  std::atomic<long> acquired = 0;    ///< imported buffers, at present
  long unflushed = 0;
  long most_unflushed = 0;
  size_t largest_group = 0;
  size_t largest_allocation = 0;
  size_t most_local_bytes = 0;
  size_t most_argument_bytes = 0;
  std::map<const void*, long> unfinished;  ///< the launches of each queue that nobody waited for

  /// The rest is for tests to set.
  bool has_platforms = true;
  bool refuses_binaries = false;
  bool has_command_buffers = false;  ///< if the real driver has
  int recording_status = 0;          ///< of the call that ends a recording
  int replay_status = 0;
  std::string missing_function;
  /// The bytes that clGetDeviceInfo gives for a key, in place of the device's own.
  std::map<unsigned, std::string> answers;
  size_t kernel_group_limit = 0;
  /// Of the calls with `failing_word` in their names, the one that brings this to 0 fails.
  std::atomic<long> calls_to_failure = 0;
  std::string failing_word;
  std::function<void()> on_launch;
  std::function<std::string(const std::string&)> edit_source;
};
