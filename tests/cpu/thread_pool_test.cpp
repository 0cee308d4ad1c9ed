#include "cpu/thread_pool.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ctime>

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

TEST(ThreadPool, WorksAndEndsInAForkedChild) {
  auto pool = std::make_unique<ThreadPool>(3, std::vector<int>{});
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
