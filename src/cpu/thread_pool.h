// Threads that share the tasks of one loop after another.
//
// Each thread starts on its own share of a loop, the same share in every loop, so rows stay in the
// cache of the core that made them. Then it takes what others have left. The caller waits for
// tasks and never for threads: a worker that is asleep, or has no core, holds nobody up.
// Workers spin through the short gaps within a run, and sleep once it is over.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

#include "platform/process.h"

namespace skiff::cpu {

class ThreadPool {
 public:
  /// `threads` counts the caller. Workers keep to `cpus` unless that is empty.
  ThreadPool(int threads, std::vector<int> cpus);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return threads_; }

  /// Calls body(task, thread) for each task below `tasks`. With more than one task, the body must
  /// not throw. The caller is thread 0.
  template <class Body>
  void run(int64_t tasks, bool flush_subnormals, const Body& body) {
    const auto call = [](const void* context, int64_t task, int thread) {
      (*static_cast<const Body*>(context))(task, thread);
    };
    run({call, &body, flush_subnormals}, tasks);
  }

 private:
  struct Loop {
    void (*call)(const void* context, int64_t task, int thread);
    const void* context;
    bool flush_subnormals;
  };
  /// The tasks left in one thread's share: the end in the high half, the next in the low half.
  struct alignas(64) Share {
    std::atomic<uint64_t> range{0};
  };

  void run(const Loop& loop, int64_t tasks);
  void start_workers();
  void serve(int thread);
  void work(int thread);

  int threads_;
  std::vector<int> cpus_;
  std::vector<Share> shares_;
  std::unique_ptr<std::vector<std::thread>> workers_;
  platform::ForkWatch fork_watch_;  // from when the workers started

  /// Stays valid for a thread that holds one of its tasks.
  alignas(64) Loop loop_{};
  std::atomic<int> loops_started_{0};  // wraps round
  std::atomic<bool> stopping_{false};
  alignas(64) std::atomic<int64_t> unfinished_{0};
  alignas(64) std::atomic<int> sleepers_{0};
};

}  // namespace skiff::cpu
