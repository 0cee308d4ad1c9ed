#include "cpu/thread_pool.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "cpu/cpu_info.h"
#include "platform/threads.h"

namespace skiff::cpu {
namespace {

/// Longer than the serial steps within a run, and too short to matter after it.
constexpr double kSpinSeconds = 1e-3;
/// Asking for a core's speed is a system call, and threads seldom move.
constexpr int kLoopsPerSpeedCheck = 16;
constexpr int64_t kMaxTasks = int64_t{1} << 31;

/// Whether `ready` came true within a few microseconds. If not, the core is offered to any thread
/// that waits for one, since that may be the very thread that we wait for.
template <class Ready>
bool spin(const Ready& ready) {
  for (int i = 0; i < 256; ++i) {
    if (ready()) return true;
    relax();
  }
  std::this_thread::yield();
  return false;
}

int64_t tasks_in(uint64_t share) {
  return static_cast<int64_t>((share >> 32) - (share & UINT32_MAX));
}

/// Takes a task from the front of a share, or from its back; -1 if none is left.
int64_t take(std::atomic<uint64_t>& share, bool front) {
  uint64_t range = share.load(std::memory_order_relaxed);
  while (true) {
    const auto next = static_cast<int64_t>(range & UINT32_MAX);
    const auto end = static_cast<int64_t>(range >> 32);
    if (next == end) return -1;
    const uint64_t rest = front ? range + 1 : range - (uint64_t{1} << 32);
    if (share.compare_exchange_weak(range, rest, std::memory_order_acquire)) {
      return front ? next : end - 1;
    }
  }
}

}  // namespace

ThreadPool::ThreadPool(int threads, std::vector<int> cpus, SpeedOf speed_of)
    : threads_(threads),
      cpus_(std::move(cpus)),
      speed_of_(std::move(speed_of)),
      seats_(static_cast<size_t>(threads)),
      share_sizes_(static_cast<size_t>(threads)) {}

ThreadPool::~ThreadPool() {
  if (!workers_) return;
  if (fork_watch_.has_forked()) {
    // After fork() the workers are in the parent alone, and cannot be joined.
    [[maybe_unused]] const auto* abandoned = workers_.release();
    return;
  }
  stopping_ = true;
  announce();
  for (std::thread& worker : *workers_) worker.join();
}

void ThreadPool::start_workers() {
  if (workers_) return;
  fork_watch_ = {};
  workers_ = std::make_unique<std::vector<std::thread>>();
  try {
    for (int thread = 1; thread < threads_; ++thread) {
      workers_->emplace_back([this, thread] { serve(thread); });
    }
  } catch (const std::system_error& error) {
    fail("cannot start {} threads: {}", threads_, error.what());
  }
}

void ThreadPool::run(const Loop& loop, int64_t tasks) {
  if (threads_ == 1 || tasks <= 1 || tasks >= kMaxTasks) {
    const FlushSubnormals flush(loop.flush_subnormals);
    for (int64_t task = 0; task < tasks; ++task) loop.call(loop.context, task, 0);
    return;
  }
  start_workers();

  if (speed_of_) size_shares_by_speed(tasks);
  int64_t first = 0;
  for (int thread = 0; thread < threads_; ++thread) {
    const int64_t end =
        speed_of_ ? first + share_sizes_[thread] : (tasks * (thread + 1) + threads_ - 1) / threads_;
    seats_[thread].loop = loop;
    seats_[thread].share.store(static_cast<uint64_t>(end << 32 | first), std::memory_order_release);
    first = end;
  }
  tasks_started_ += static_cast<uint32_t>(tasks);
  announce();

  work(0, true);
  while (!spin([this] { return is_finished(); })) {
    // In a forked child, the workers on the big cores are gone.
    if (speed_of_ && fork_watch_.has_forked()) work(0, false);
  }
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

/// Shares are in proportion to speed, and each task that is over goes to whoever would finish it
/// first.
void ThreadPool::size_shares_by_speed(int64_t tasks) {
  note_speed(0, loops_started_.load(std::memory_order_relaxed));
  int64_t total = 0;
  for (Seat& seat : seats_)
    total += seat.counted_speed = seat.speed.load(std::memory_order_relaxed);
  int64_t rest = tasks;
  for (int thread = 0; thread < threads_; ++thread) {
    rest -= share_sizes_[thread] = tasks * seats_[thread].counted_speed / total;
  }
  for (; rest > 0; --rest) {
    int soonest = 0;
    for (int thread = 1; thread < threads_; ++thread) {
      const bool is_sooner = (share_sizes_[thread] + 1) * seats_[soonest].counted_speed <
                             (share_sizes_[soonest] + 1) * seats_[thread].counted_speed;
      if (is_sooner) soonest = thread;
    }
    ++share_sizes_[soonest];
  }
}

void ThreadPool::announce() {
  const auto loop =
      static_cast<int>(static_cast<uint32_t>(loops_started_.load(std::memory_order_relaxed)) + 1);
  for (Seat& seat : seats_) seat.loops.store(loop, std::memory_order_release);
  loops_started_ = loop;
  if (sleepers_ > 0) platform::wake_all(loops_started_);
}

bool ThreadPool::is_finished() const {
  uint32_t finished = 0;
  for (const Seat& seat : seats_) finished += seat.finished.load(std::memory_order_acquire);
  return finished == tasks_started_;
}

void ThreadPool::note_speed(int thread, int loop) {
  std::atomic<int>& speed = seats_[thread].speed;
  if (speed_of_ && (speed == 0 || loop % kLoopsPerSpeedCheck == 0)) speed = speed_of_(thread);
}

/// Whether the threads that are at least twice as fast would finish all the tasks that are left
/// before this one finished one. They are awake, and each looks at every share before it rests.
bool ThreadPool::would_hold_up(int thread) const {
  const int64_t own = seats_[thread].counted_speed;
  const int64_t speed = own > 0 ? own : seats_[thread].speed.load();
  int64_t faster = 0;
  int64_t left = 0;
  for (const Seat& seat : seats_) {
    if (const int other = seat.counted_speed; other >= 2 * speed) faster += other;
    left += tasks_in(seat.share.load(std::memory_order_relaxed));
  }
  return left * speed < faster;
}

/// Runs what is left of one thread's share. With `gives_way`, a little core leaves the last tasks.
void ThreadPool::work_on(int owner, int thread, bool gives_way) {
  Seat& seat = seats_[owner];
  const auto next = [&] {
    return gives_way && speed_of_ && would_hold_up(thread) ? -1 : take(seat.share, owner == thread);
  };
  int64_t task = next();
  if (task < 0) return;
  const Loop loop = seat.loop;
  const FlushSubnormals flush(loop.flush_subnormals);
  uint32_t finished = seats_[thread].finished.load(std::memory_order_relaxed);
  for (; task >= 0; task = next(), ++finished) {
    try {
      loop.call(loop.context, task, thread);
    } catch (...) {
      note_failure(task);
    }
  }
  seats_[thread].finished.store(finished, std::memory_order_release);
}

void ThreadPool::work(int thread, bool gives_way) {
  for (int offset = 0; offset < threads_; ++offset) {
    work_on((thread + offset) % threads_, thread, gives_way);
  }
}

void ThreadPool::note_failure(int64_t task) {
  const std::scoped_lock lock(failure_mutex_);
  if (failure_ && failed_task_ < task) return;
  failure_ = std::current_exception();
  failed_task_ = task;
}

void ThreadPool::serve(int thread) {
  if (!cpus_.empty()) platform::keep_thread_to(cpus_);
  Seat& seat = seats_[thread];
  int seen = 0;
  const auto is_called = [&] { return seat.loops.load(std::memory_order_acquire) != seen; };
  while (true) {
    const double deadline = now_seconds() + kSpinSeconds;
    while (!spin(is_called)) {
      if (now_seconds() < deadline) continue;
      seat.speed = 0;
      ++sleepers_;
      platform::wait_while(loops_started_, seen);
      --sleepers_;
    }
    seen = seat.loops.load(std::memory_order_acquire);
    if (stopping_) return;
    note_speed(thread, seen);
    work(thread, true);
  }
}

}  // namespace skiff::cpu
