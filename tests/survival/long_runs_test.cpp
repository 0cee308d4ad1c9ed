// Many threads, many shapes and many lifetimes.
#include <thread>

#include "base/file.h"
#include "survival/network.h"

namespace skiff {
namespace {

#if defined(__SANITIZE_ADDRESS__)
constexpr bool kSanitized = true;
#elif defined(__has_feature)
constexpr bool kSanitized = __has_feature(address_sanitizer);
#else
constexpr bool kSanitized = false;
#endif

double resident_pages() {
  std::FILE* file = std::fopen("/proc/self/statm", "r");
  double pages = 0;
  EXPECT_EQ(std::fscanf(file, "%*f %lf", &pages), 1);  // NOLINT(bugprone-unchecked-*)
  std::fclose(file);
  return pages;
}

/// A sanitizer holds freed memory back, so there a few rounds go to its own check for leaks.
void expect_flat_memory(int rounds, const std::function<void()>& round) {
  for (int i = 0; i < (kSanitized ? 40 : rounds / 10); ++i) round();
  if (kSanitized) return;
  const double warm = resident_pages();
  for (int i = 0; i < rounds; ++i) round();
  EXPECT_LT(resident_pages(), 1.05 * warm);
}

TEST(LongRuns, EightThreadsShareOneModel) {
  std::vector<Tensor> images;
  std::vector<std::vector<double>> expected;
  Predictor alone(small_network(), {.threads = 1});
  for (int64_t side = 4; side < 44; ++side) {
    expected.push_back(answer(alone, images.emplace_back(noise({1, 3, side, 48 - side}))));
  }
  // Nothing of it is packed yet, so the threads also race to do that.
  const Model model = small_network();
  std::vector<std::thread> threads;
  threads.reserve(8);
  for (size_t thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, thread] {
      Predictor predictor(model, {.threads = 1});
      for (size_t i = 0; i < images.size(); ++i) {
        const size_t which = (i + thread / 2 * 10) % images.size();
        EXPECT_EQ(answer(predictor, images[which]), expected[which]);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(LongRuns, RandomShapesKeepMemoryFlat) {
  Predictor predictor(small_network(), {.threads = 1});
  const Tensor pixels = noise({1, 3, 4, 300});
  std::mt19937 random(1);
  const auto up_to = [&](int64_t most) { return static_cast<int64_t>(1 + random() % most); };
  expect_flat_memory(10'000, [&] {
    const Shape shape{1, 3, up_to(4), up_to(300)};
    predictor.run(Tensor::view(DType::kFloat32, shape, pixels.data()));
  });
  EXPECT_GT(predictor.memory().activations, 0);
  predictor.trim();
  EXPECT_EQ(predictor.memory().activations, 0);
}

TEST(LongRuns, ModelsComeAndGo) {
  const Tensor image = noise({1, 3, 24, 24});
  expect_flat_memory(1000, [&] { Predictor(small_network(), {.threads = 2}).run(image); });
}

}  // namespace
}  // namespace skiff
