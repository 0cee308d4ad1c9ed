// A lock for what a model's predictors share. A child of fork() may find it held by a thread that
// only the parent has, and then takes it over. Making fork() wait for it instead could deadlock:
// its holder may be waiting for a driver that forks a compiler.
#pragma once

#include <atomic>

namespace skiff::platform {

class ProcessLock {
 public:
  /// The process that holds it, or 0.
  using Holder = std::atomic<int>;

  /// A thread may take again the lock that it took last.
  explicit ProcessLock(Holder& holder);
  ProcessLock(const ProcessLock&) = delete;
  ProcessLock& operator=(const ProcessLock&) = delete;
  ~ProcessLock();

  /// Whether it was taken over, so that what it guards may be in the middle of a change.
  bool was_taken_over() const { return was_taken_over_; }

 private:
  Holder& holder_;
  const Holder* outer_;  // what this thread held before
  bool was_taken_over_ = false;
};

}  // namespace skiff::platform
