#include "cpu/thread_pool.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ctime>
#include <stdexcept>

#include "cpu/cpu_info.h"

namespace skiff::cpu {
namespace {

/// Whether a loop ran each task once, on a thread of the pool.
bool runs_each_once(ThreadPool& pool, int64_t tasks) {
  std::vector<int> runs(static_cast<size_t>(tasks));
  pool.run(tasks, false, [&](int64_t task, int thread) {
    runs[task] += thread >= 0 && thread < pool.threads() ? 1 : 2;
  });
  return std::count(runs.begin(), runs.end(), 1) == tasks;
}

TEST(ThreadPool, RunsEachTaskOnceWithAnyNumberOfThreads) {
  for (const int threads : {1, 2, 3, 33}) {
    ThreadPool pool(threads, {});
    for (int loop = 0; loop < 2000; ++loop) ASSERT_TRUE(runs_each_once(pool, loop % 70));
  }
}

TEST(ThreadPool, WakesSleepingWorkers) {
  ThreadPool pool(3, {});
  for (int round = 0; round < 3; ++round) {
    // No task ends until all have begun, which takes every thread.
    std::atomic<int> begun{0};
    pool.run(3, false, [&](int64_t /*task*/, int /*thread*/) {
      for (++begun; begun < 3;) usleep(100);
    });
    EXPECT_EQ(begun, 3);
    usleep(50'000);
  }
}

TEST(ThreadPool, UsesNoCpuSoonAfterARun) {
  ThreadPool pool(4, {});
  ASSERT_TRUE(runs_each_once(pool, 64));
  usleep(100'000);
  const std::clock_t before = std::clock();
  usleep(300'000);
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 200);
}

/// Its caller is on a little core, and must not wait for big ones that are gone.
TEST(ThreadPool, WorksAndEndsInAForkedChild) {
  auto pool = std::make_unique<ThreadPool>(3, std::vector<int>{},
                                           [](int thread) { return thread == 0 ? 1 : 3; });
  ASSERT_TRUE(runs_each_once(*pool, 64));
  const pid_t child = fork();
  if (child == 0) {
    const bool right = runs_each_once(*pool, 64);
    pool.reset();
    _exit(right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(ThreadPool, ThrowsWhatTheFirstFailingTaskThrewAndGoesOn) {
  for (const int threads : {1, 4}) {
    ThreadPool pool(threads, {});
    for (int round = 0; round < 20; ++round) {
      try {
        pool.run(40, false, [](int64_t task, int /*thread*/) {
          if (task % 13 == 12) throw std::runtime_error(std::to_string(task));
        });
        FAIL();
      } catch (const std::runtime_error& error) {
        EXPECT_STREQ(error.what(), "12");
      }
      ASSERT_TRUE(runs_each_once(pool, 40));
    }
  }
}

/// A pool whose threads are on cores of these speeds.
struct UnlikeCores {
  explicit UnlikeCores(const std::vector<int>& speeds)
      : pool(static_cast<int>(speeds.size()), {}, [speeds](int thread) { return speeds[thread]; }) {
  }

  /// The first task of each thread. No task ends until every thread has begun one.
  std::vector<int64_t> first_tasks(int64_t tasks) {
    std::vector<int64_t> firsts(pool.threads(), -1);
    std::atomic<int> begun{0};
    pool.run(tasks, false, [&](int64_t task, int thread) {
      if (firsts[thread] >= 0) return;
      firsts[thread] = task;
      for (++begun; begun < pool.threads();) std::this_thread::yield();
    });
    return firsts;
  }

  /// A worker that has fallen asleep gets no share, and a busy machine may let it between any two
  /// loops. So a test may try what it wants to see many times.
  template <class Check>
  bool shows(const Check& check) {
    for (int attempt = 0; attempt < 1000; ++attempt) {
      first_tasks(1000);
      if (check()) return true;
    }
    return false;
  }

  ThreadPool pool;
};

TEST(ThreadPool, SharesFollowTheSpeedsOfTheCores) {
  UnlikeCores little_worker({3, 1});
  EXPECT_TRUE(little_worker.shows([&] {
    return little_worker.first_tasks(40) == std::vector<int64_t>{0, 30};
  }));
  // Of 62, shares of 12.4 and 49.6. The big core is the sooner done with the odd task.
  UnlikeCores little_caller({1, 4});
  EXPECT_TRUE(little_caller.shows([&] {
    return little_caller.first_tasks(62) == std::vector<int64_t>{0, 12};
  }));
}

/// The big core stays in its first task until the little one has done all that it will.
TEST(ThreadPool, ALittleCoreLeavesTheLastTasksToABigOne) {
  constexpr int kTasks = 20;
  constexpr int kBigSpeed = 4;
  UnlikeCores cores({kBigSpeed, 1});
  for (int round = 0; round < 5; ++round) {
    std::atomic<bool> big_has_begun{false};
    std::atomic<int> by_little{0};
    cores.pool.run(kTasks, false, [&](int64_t /*task*/, int thread) {
      if (thread == 1) {
        while (!big_has_begun) std::this_thread::yield();
        ++by_little;
      } else if (!big_has_begun.exchange(true)) {
        while (by_little < kTasks - kBigSpeed) std::this_thread::yield();
        usleep(2000);
      }
    });
    EXPECT_EQ(by_little, kTasks - kBigSpeed);
  }
}

TEST(ThreadPool, RunsEachTaskOnceWhileThreadsMoveBetweenCores) {
  std::atomic<int> moves{0};
  ThreadPool pool(4, {}, [&](int /*thread*/) { return 1 + ++moves % 5; });
  for (int loop = 0; loop < 1000; ++loop) ASSERT_TRUE(runs_each_once(pool, loop % 30));
}

TEST(Cores, FollowTheAffinityMask) {
  int count = 0;
  std::thread([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    count = find_cores().count;
  }).join();
  EXPECT_EQ(count, 1);
}

}  // namespace
}  // namespace skiff::cpu
