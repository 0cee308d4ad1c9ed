#include "cpu/thread_pool.h"

#include <system_error>

#include "base/clock.h"
#include "base/error.h"
#include "cpu/cpu_info.h"
#include "platform/threads.h"

namespace skiff::cpu {
namespace {

/// Longer than the serial steps within a run, and too short to matter after it.
constexpr double kSpinSeconds = 1e-3;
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

ThreadPool::ThreadPool(int threads, std::vector<int> cpus)
    : threads_(threads), cpus_(std::move(cpus)), shares_(static_cast<size_t>(threads)) {}

ThreadPool::~ThreadPool() {
  if (!workers_) return;
  if (fork_watch_.has_forked()) {
    // After fork() the workers are in the parent alone, and cannot be joined.
    [[maybe_unused]] const auto* abandoned = workers_.release();
    return;
  }
  stopping_ = true;
  ++loops_started_;
  platform::wake_all(loops_started_);
  for (std::thread& worker : *workers_) worker.join();
}

void ThreadPool::start_workers() {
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
  if (!workers_) start_workers();

  loop_ = loop;
  unfinished_.store(tasks, std::memory_order_relaxed);
  const auto boundary = [&](int64_t thread) {
    return static_cast<uint64_t>((tasks * thread + threads_ - 1) / threads_);
  };
  for (int thread = 0; thread < threads_; ++thread) {
    shares_[thread].range.store(boundary(thread + 1) << 32 | boundary(thread),
                                std::memory_order_release);
  }
  ++loops_started_;
  if (sleepers_ > 0) platform::wake_all(loops_started_);

  work(0);
  while (!spin([this] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
  }
}

void ThreadPool::work(int thread) {
  int64_t finished = 0;
  for (int offset = 0; offset < threads_; ++offset) {
    std::atomic<uint64_t>& share = shares_[(thread + offset) % threads_].range;
    int64_t task = take(share, offset == 0);
    if (task < 0) continue;
    const FlushSubnormals flush(loop_.flush_subnormals);
    for (; task >= 0; task = take(share, offset == 0), ++finished) {
      loop_.call(loop_.context, task, thread);
    }
  }
  if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
}

void ThreadPool::serve(int thread) {
  if (!cpus_.empty()) platform::keep_thread_to(cpus_);
  int seen = 0;
  while (true) {
    const double deadline = now_seconds() + kSpinSeconds;
    while (!spin([&] { return loops_started_.load(std::memory_order_acquire) != seen; })) {
      if (now_seconds() < deadline) continue;
      ++sleepers_;
      platform::wait_while(loops_started_, seen);
      --sleepers_;
    }
    seen = loops_started_;
    if (stopping_) return;
    work(thread);
  }
}

}  // namespace skiff::cpu
