#include "base/weight_heap.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "base/components.h"
#include "base/huge_pages.h"
#include "base/math.h"
#include "platform/pages.h"

namespace skiff {
namespace {

/// Biases and norms are no larger. They stay for ever, and would keep freed neighbours apart.
constexpr int64_t kLargestSmallBlock = int64_t{16} << 10;
/// A model with fewer bytes of weights does not repay a huge page.
constexpr int64_t kSmallModelBytes = int64_t{512} << 10;
constexpr int64_t kLeastHeapSlab = int64_t{4} << 20;
constexpr int64_t kMostHeapSlab = int64_t{64} << 20;
/// What may lie idle while the heap grows, and so the most that it adds to the peak.
constexpr int64_t kMostIdleBytes = int64_t{4} << 20;
/// What a huge page's bytes take in small pages.
constexpr double kSmallPagesSeconds = 1e-3;

thread_local WeightHeap* heap_in_force = nullptr;

}  // namespace

WeightHeap::Range WeightHeap::Range::take_front(int64_t count) {
  Range front{slab, offset, count};
  offset += count;
  bytes -= count;
  if (bytes == 0) slab.reset();
  return front;
}

void WeightHeap::Range::discard() {
  if (bytes > 0) platform::discard(slab.get() + offset, static_cast<size_t>(bytes));
  *this = {};
}

WeightHeap::WeightHeap() {
  if (kHasImporter && heap_in_force == nullptr) heap_in_force = this;
}

WeightHeap::~WeightHeap() {
  if (in_force() != this) return;
  heap_in_force = nullptr;
  discard_idle();
}

void WeightHeap::discard_idle() {
  for (Range& range : idle_) range.discard();
}

WeightHeap* WeightHeap::in_force() {
  // A packed file's weights are used where they lie.
  return kHasImporter ? heap_in_force : nullptr;
}

std::shared_ptr<std::byte> WeightHeap::allocate(int64_t bytes) {
  if (bytes <= kLargestSmallBlock) return nullptr;
  asked_ = std::min(asked_ + bytes, kMostHeapSlab);
  if (asked_ < kSmallModelBytes) return nullptr;
  Range range = take(bytes);
  std::byte* block = range.slab.get() + range.offset;
  // The weak pointers to a block keep its deleter, which must not then keep the slab.
  return {block, [range = std::move(range)](std::byte*) mutable {
            if (heap_in_force == nullptr) return range.discard();
            heap_in_force->keep_idle(std::exchange(range, {}));
          }};
}

WeightHeap::Range WeightHeap::take(int64_t bytes) {
  Range* best = nullptr;
  int64_t idle_bytes = 0;
  for (Range& range : idle_) {
    idle_bytes += range.bytes;
    if (range.bytes >= bytes && (best == nullptr || range.bytes < best->bytes)) best = &range;
  }
  if (best != nullptr) return best->take_front(bytes);
  if (idle_bytes > kMostIdleBytes) discard_idle();
  return take_fresh(bytes);
}

WeightHeap::Range WeightHeap::take_fresh(int64_t bytes) {
  if (bytes > fresh_.bytes) {
    const int64_t size = std::max(bytes, std::clamp(2 * asked_, kLeastHeapSlab, kMostHeapSlab));
    keep_idle(std::exchange(fresh_, {map_huge_pages(size), 0, size}));
  }
  const int64_t end = fresh_.offset + bytes;
  int64_t page = round_up(fresh_.offset, kHugePage);
  for (; page < end && is_on_huge_pages(); page += kHugePage) {
    const double start = now_seconds();
    *static_cast<volatile std::byte*>(fresh_.slab.get() + page) = std::byte{0};
    spare_seconds_ += kSmallPagesSeconds - (now_seconds() - start);
  }
  const int64_t untouched = fresh_.offset + fresh_.bytes - page;
  if (!is_on_huge_pages() && untouched > 0) {
    platform::prefer_small_pages(fresh_.slab.get() + page, static_cast<size_t>(untouched));
  }
  return fresh_.take_front(bytes);
}

void WeightHeap::keep_idle(Range range) {
  Range* smallest = idle_.data();
  for (Range& other : idle_) {
    if (other.slab == range.slab && (other.offset + other.bytes == range.offset ||
                                     range.offset + range.bytes == other.offset)) {
      range.offset = std::min(range.offset, other.offset);
      range.bytes += std::exchange(other, {}).bytes;
    }
    if (other.bytes < smallest->bytes) smallest = &other;
  }
  if (smallest->bytes < range.bytes) std::swap(*smallest, range);
  range.discard();
}

}  // namespace skiff
