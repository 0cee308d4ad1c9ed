// A predictor belongs to no thread, and to no core.
#include <sched.h>

#include <thread>

#include "base/file.h"
#include "survival/network.h"

namespace skiff {
namespace {

TEST(Threads, TwoMayMakePredictorsAtOnce) {
  const Tensor image = noise({1, 3, 9, 11});
  const Model shared = small_network();
  std::vector<std::vector<double>> answers(20);
  const auto make_ten = [&](size_t first) {
    for (size_t i = first; i < first + 10; ++i) {
      Predictor predictor(i % 2 == 0 ? shared : small_network(), {.threads = 2});
      answers[i] = answer(predictor, image);
    }
  };
  std::thread other(make_ten, 10);
  make_ten(0);
  other.join();
  Predictor alone(shared, {.threads = 2});
  EXPECT_EQ(answers, std::vector(20, answer(alone, image)));
}

TEST(Threads, APredictorOutlivesEachThreadThatTouchesIt) {
  const Tensor image = noise({1, 3, 32, 32});
  Predictor resident(small_network(), {.threads = 2});
  const std::vector<double> expected = answer(resident, image);
  std::optional<Predictor> wanderer;
  std::thread([&] { wanderer.emplace(small_network(), Options{.threads = 2}); }).join();
  for (int turn = 0; turn < 30; ++turn) {
    std::thread([&] { EXPECT_EQ(answer(*wanderer, image), expected); }).join();
  }
  std::thread([&] { wanderer.reset(); }).join();
}

/// As `taskset --all-tasks` does, and a phone when the app goes to the background.
void confine_every_thread(const cpu_set_t& cores) {
  for (const std::string& thread : list_folder("/proc/self/task")) {
    const bool succeeded = sched_setaffinity(std::stoi(thread), sizeof cores, &cores) == 0;
    EXPECT_TRUE(succeeded || errno == ESRCH);  // an earlier test's thread may just be ending
  }
}

TEST(Threads, TheCpuMaskMayShrinkBetweenRuns) {
  const Tensor image = noise({1, 3, 64, 64});
  Predictor started(small_network(), {.threads = 3});
  Predictor waiting(started.model(), {.threads = 3});
  const std::vector<double> expected = answer(started, image);
  cpu_set_t all;
  ASSERT_EQ(sched_getaffinity(0, sizeof all, &all), 0);
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  confine_every_thread(one);
  EXPECT_EQ(answer(started, image), expected);
  EXPECT_EQ(answer(waiting, image), expected);
  confine_every_thread(all);
}

}  // namespace
}  // namespace skiff
