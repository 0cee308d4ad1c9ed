#include "base/pages.h"

#include <algorithm>

#include "base/limits.h"
#include "base/math.h"
#include "base/memory.h"
#include "platform/pages.h"

namespace skiff {
namespace {

constexpr int64_t kHugePage = int64_t{2} << 20;
/// Pages that are never touched cost nothing, so slabs grow quickly to this size.
constexpr int64_t kLargeSlab = 16 * kHugePage;

}  // namespace

std::shared_ptr<std::byte> allocate_pages(int64_t bytes) {
  if (bytes < kHugePage / 2) return allocate(bytes);
  check_tensor_bytes(static_cast<double>(bytes));
  const int64_t size = round_up(bytes, kHugePage);
  auto room = static_cast<size_t>(size + kHugePage);
  auto mapping = size + kHugePage <= PTRDIFF_MAX ? platform::map_pages(room) : nullptr;
  require(mapping != nullptr, "out of memory: {} bytes", bytes);
  void* start = mapping.get();
  std::align(kHugePage, static_cast<size_t>(size), start, room);
  platform::prefer_huge_pages(start, static_cast<size_t>(size));
  return {mapping, static_cast<std::byte*>(start)};
}

std::shared_ptr<std::byte> Slabs::allocate(int64_t bytes) {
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
