#include "base/pages.h"

#include <algorithm>

#include "base/huge_pages.h"
#include "base/limits.h"
#include "base/math.h"
#include "base/memory.h"
#include "base/weight_heap.h"
#include "platform/pages.h"

namespace skiff {
namespace {

/// Pages that are never touched cost nothing, so slabs grow quickly to this size.
constexpr int64_t kLargeSlab = 16 * kHugePage;

}  // namespace

std::shared_ptr<std::byte> allocate_pages(int64_t bytes) {
  if (bytes < kHugePage / 2) return allocate(bytes);
  check_tensor_bytes(static_cast<double>(bytes));
  return map_huge_pages(bytes);
}

std::shared_ptr<std::byte> Slabs::allocate(int64_t bytes) {
  if (WeightHeap* heap = WeightHeap::in_force()) {
    // A packed matrix then takes the place of the last one's source.
    if (heap->is_on_huge_pages()) return skiff::allocate(bytes);
    heap->discard_idle();
  }
  std::shared_ptr<std::byte> slab = slab_.lock();
  if (!slab || bytes > size_ - used_) {
    // The first slab is small, so that a small model does not pay for a huge page.
    size_ = std::max(bytes, std::min(slab ? kLargeSlab : kHugePage / 4, limits().tensor_bytes));
    slab_ = slab = allocate_pages(size_);
    used_ = 0;
  }
  std::byte* block = slab.get() + used_;
  used_ += round_up(bytes, kAlignment);
  // The weak pointers to a block keep its deleter, which must not then keep the slab.
  return {block, [slab, bytes](std::byte* freed) mutable {
            platform::discard(freed, static_cast<size_t>(bytes));
            slab.reset();
          }};
}

}  // namespace skiff
