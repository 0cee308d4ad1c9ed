// Threads that share the tasks of one loop after another.
//
// Each thread starts on its own share of a loop, the same share in every loop, so rows stay in the
// cache of the core that made them. Then it takes what others have left. The caller waits for
// tasks and never for threads: a worker that is asleep, or has no core, holds nobody up.
// Workers spin through the short gaps within a run, and sleep once it is over.
//
// On unlike cores, a thread's share follows the speed of the core that it finds itself on. A little
// core starts a task only if the big ones would need as long for all that is left.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "platform/process.h"

namespace skiff::cpu {

class ThreadPool {
 public:
  /// The relative speed, from 1 on, of the core that the calling thread is on now.
  using SpeedOf = std::function<int(int thread)>;

  /// `threads` counts the caller. Workers keep to `cpus` unless that is empty. Without `speed_of`,
  /// all cores are alike.
  ThreadPool(int threads, std::vector<int> cpus, SpeedOf speed_of = {});
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return threads_; }
  /// Unless they have started. The first loop of several tasks does it too.
  void start_workers();

  /// Calls body(task, thread) for each task below `tasks`. The caller is thread 0. If tasks throw,
  /// this throws what the first of them did, and the later ones may not have run.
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
  /// All that passes between the caller and one thread. It is one cache line, since each line that
  /// changes hands takes as long as a few thousand multiply-adds.
  struct alignas(64) Seat {
    /// The tasks left: the end in the high half, the next in the low half.
    std::atomic<uint64_t> share{0};
    /// Stays valid for a thread that holds one of the share's tasks.
    Loop loop{};
    /// The loops that the thread was told of, and the tasks that it has finished. Both wrap round.
    std::atomic<int> loops{0};
    std::atomic<uint32_t> finished{0};
    /// What the thread last found, or 0 while it sleeps; and what the current loop counts on.
    std::atomic<int> speed{0};
    std::atomic<int> counted_speed{0};
  };

  void run(const Loop& loop, int64_t tasks);
  void size_shares_by_speed(int64_t tasks);
  void announce();
  bool is_finished() const;
  void serve(int thread);
  void note_speed(int thread, int loop);
  bool would_hold_up(int thread) const;
  void work_on(int owner, int thread, bool gives_way);
  void work(int thread, bool gives_way);
  void note_failure(int64_t task);

  int threads_;
  std::vector<int> cpus_;
  SpeedOf speed_of_;
  std::vector<Seat> seats_;
  std::unique_ptr<std::vector<std::thread>> workers_;
  platform::ForkWatch fork_watch_;  // from when the workers started
  std::atomic<bool> stopping_{false};

  /// While workers are awake, only the caller touches the rest.
  alignas(64) std::atomic<int> loops_started_{0};
  std::atomic<int> sleepers_{0};
  std::vector<int64_t> share_sizes_;
  uint32_t tasks_started_ = 0;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  int64_t failed_task_ = 0;
};

}  // namespace skiff::cpu
