// The memory of a model that is loading.
#include "base/weight_heap.h"

#include <algorithm>
#include <random>
#include <thread>

#include "base/memory.h"
#include "core/support.h"

namespace skiff {
namespace {

constexpr int64_t kWeightBytes = 600'000;

TEST(WeightHeap, FreedNeighboursMakeRoomForALargerBlock) {
  WeightHeap heap;
  std::shared_ptr<std::byte> first = allocate(kWeightBytes);
  std::shared_ptr<std::byte> second = allocate(kWeightBytes);
  const std::byte* start = first.get();
  const std::weak_ptr<std::byte> watcher = first;
  second.reset();
  first.reset();
  WeightHeap inner;
  EXPECT_EQ(allocate(2 * kWeightBytes).get(), start);
  EXPECT_TRUE(watcher.expired());
}

TEST(WeightHeap, BlocksKeepTheirContentInAnyOrderAndOutliveIt) {
  struct Filled {
    std::shared_ptr<std::byte> block;
    int64_t bytes = 0;
    std::byte value{};

    bool is_whole() const { return std::count(block.get(), block.get() + bytes, value) == bytes; }
  };
  std::vector<Filled> blocks(100);
  std::minstd_rand random(1);
  for (int heaps = 0; heaps < 2; ++heaps) {
    WeightHeap heap;
    for (int turn = 0; turn < 300; ++turn) {
      Filled& chosen = blocks[random() % blocks.size()];
      ASSERT_TRUE(chosen.is_whole());
      const int64_t bytes =
          turn % 150 == 99 ? 5'000'001 : 1 + static_cast<int64_t>(random() % 90'000);
      chosen = {allocate(bytes), bytes, static_cast<std::byte>(1 + turn % 255)};
      ASSERT_EQ(reinterpret_cast<uintptr_t>(chosen.block.get()) % kAlignment, 0U);
      std::fill_n(chosen.block.get(), bytes, chosen.value);
    }
  }
  std::thread([&] { blocks.resize(blocks.size() / 2); }).join();
  for (const Filled& filled : blocks) EXPECT_TRUE(filled.is_whole());
}

}  // namespace
}  // namespace skiff
