// Any one allocation may fail: the caller gets an error, nothing leaks, and the next call is right.
#include <atomic>
#include <cstdlib>
#include <new>

#include "survival/network.h"

namespace {

/// The allocation of this thread that finds this at 0 fails.
thread_local int64_t allocations_to_go = -1;
std::atomic<int64_t> live_blocks = 0;

}  // namespace

void* operator new(size_t bytes) {
  if (allocations_to_go-- == 0) throw std::bad_alloc();
  ++live_blocks;
  return std::malloc(std::max<size_t>(bytes, 1));
}
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++live_blocks;
  return std::malloc(std::max<size_t>(bytes, 1));
}
void operator delete(void* block) noexcept {
  live_blocks -= block != nullptr ? 1 : 0;
  std::free(block);
}
void operator delete(void* block, size_t /*bytes*/) noexcept { operator delete(block); }

namespace skiff {
namespace {

/// Calls `action` with its allocation number `doomed` failing. False if it makes fewer.
template <class Action>
bool fails_at(int64_t doomed, const Action& action) {
  allocations_to_go = doomed;
  try {
    action();
  } catch (const Error& error) {
    EXPECT_TRUE(std::string_view(error.what()).ends_with("out of memory")) << error.what();
  }
  return std::exchange(allocations_to_go, -1) < 0;
}

TEST(Allocation, MayFailAnywhereInAFirstRun) {
  const Tensor image = noise({1, 3, 6, 7});
  const Options options{.threads = 2};
  Predictor first(small_network(), options);
  const std::vector<double> expected = answer(first, image);
  const int64_t blocks = live_blocks;
  int64_t doomed = 0;
  for (bool failed = true; failed; ++doomed) {
    const Model model = small_network();
    std::optional<Predictor> predictor;
    failed = fails_at(doomed, [&] { predictor.emplace(model, options).run(image); });
    if (!predictor) predictor.emplace(model, options);
    ASSERT_EQ(answer(*predictor, image), expected) << "after allocation " << doomed;
  }
  EXPECT_GT(doomed, 100);
  EXPECT_EQ(live_blocks, blocks);
}

TEST(Allocation, MayFailAnywhereInPackingAndLoading) {
  const Model model = small_network();
  const std::vector<std::byte> file = pack(model);
  const int64_t blocks = live_blocks;
  int64_t doomed = 0;
  while (fails_at(doomed, [&] { Model::load(pack(model)); })) ++doomed;
  EXPECT_GT(doomed, 100);
  EXPECT_EQ(live_blocks, blocks);
  EXPECT_EQ(pack(model), file);
}

}  // namespace
}  // namespace skiff
