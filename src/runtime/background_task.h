// Work on a thread of its own, which neither outlives its owner nor runs into the process's exit.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>

#include "backend/cancellation.h"
#include "platform/process.h"

namespace skiff {

/// A forked child has no such thread, and must abandon the task without destroying it.
class BackgroundTask {
 public:
  /// Whatever `work` throws is dropped. It is to return soon after it has been cancelled.
  explicit BackgroundTask(std::function<void(const Cancellation&)> work);
  BackgroundTask(const BackgroundTask&) = delete;
  BackgroundTask& operator=(const BackgroundTask&) = delete;
  /// Cancels the work, and waits for it.
  ~BackgroundTask();

  /// Never true of work that was cancelled.
  bool has_finished() const { return finished_; }

  /// For work that has loaded a library: has an exit on any thread stop the tasks before it
  /// destroys that library's objects.
  static void stop_before_libraries();

 private:
  static void stop_all();
  void stop();

  Cancellation cancelled_;
  std::atomic<bool> finished_ = false;
  platform::ForkWatch fork_watch_;
  std::mutex joining_;
  std::thread thread_;
};

}  // namespace skiff
