// The two ways to stop a run: a request from another thread, and an interruption that the running
// thread itself notices, as an interpreter notices Ctrl-C. Plans look between their steps.
#pragma once

#include <atomic>
#include <functional>

namespace skiff {

/// While it lives, this thread's runs call `poll` a few times a second. Once that has returned
/// true, every one of them stops.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<bool()> poll);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

  /// Of this thread's innermost scope; false without one.
  static bool is_interrupted();

 private:
  std::function<bool()> poll_;
  InterruptScope* outer_;
  double next_poll_;
  bool interrupted_ = false;
};

class Cancellation {
 public:
  /// From any thread.
  void request() { requested_ = true; }
  void clear() { requested_ = false; }

  /// Whether the run is to stop.
  explicit operator bool() const {
    return requested_.load(std::memory_order_relaxed) || InterruptScope::is_interrupted();
  }

 private:
  std::atomic<bool> requested_ = false;
};

}  // namespace skiff
