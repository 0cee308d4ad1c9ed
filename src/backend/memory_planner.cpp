#include "backend/memory_planner.h"

#include <algorithm>
#include <vector>

#include "base/math.h"

namespace skiff {

int64_t place_blocks(std::span<ArenaBlock> blocks, int64_t alignment) {
  // Largest first, each in the lowest gap among the placed blocks that are live with it. To find
  // those without a scan of all, a placed block is listed in each bucket of steps that it spans.
  constexpr int kStepsPerBucket = 16;
  std::vector<ArenaBlock*> order;
  order.reserve(blocks.size());
  int last_step = 0;
  for (ArenaBlock& block : blocks) {
    order.push_back(&block);
    last_step = std::max(last_step, block.last_step);
  }
  std::sort(order.begin(), order.end(), [](const ArenaBlock* a, const ArenaBlock* b) {
    return a->bytes != b->bytes ? a->bytes > b->bytes : a < b;
  });

  struct Bucket {
    std::vector<const ArenaBlock*> started;  // those that start in it
    std::vector<const ArenaBlock*> earlier;
  };
  std::vector<Bucket> buckets(last_step / kStepsPerBucket + 1);
  std::vector<const ArenaBlock*> rivals;
  int64_t arena = 0;
  for (ArenaBlock* block : order) {
    const auto find_rivals = [&](const std::vector<const ArenaBlock*>& others) {
      for (const ArenaBlock* other : others) {
        if (other->first_step <= block->last_step && block->first_step <= other->last_step) {
          rivals.push_back(other);
        }
      }
    };
    const int first = std::max(block->first_step, 0) / kStepsPerBucket;
    const int last = std::max(block->last_step, 0) / kStepsPerBucket;
    rivals.clear();
    for (int index = first; index <= last; ++index) {
      Bucket& bucket = buckets[index];
      if (index == first) find_rivals(bucket.earlier);
      find_rivals(bucket.started);
      (index == first ? bucket.started : bucket.earlier).push_back(block);
    }
    std::sort(rivals.begin(), rivals.end(),
              [](const ArenaBlock* a, const ArenaBlock* b) { return a->offset < b->offset; });
    block->offset = 0;
    for (const ArenaBlock* rival : rivals) {
      if (block->offset + block->bytes <= rival->offset) break;
      block->offset = std::max(block->offset, round_up(rival->offset + rival->bytes, alignment));
    }
    arena = std::max(arena, round_up(checked_add(block->offset, block->bytes), alignment));
  }
  return arena;
}

}  // namespace skiff
