#include "base/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "base/limits.h"
#include "base/math.h"
#include "base/memory.h"

namespace skiff {
namespace {

constexpr int64_t kHugePage = int64_t{2} << 20;
/// Pages that are never touched cost nothing, so slabs grow quickly to this size.
constexpr int64_t kLargeSlab = 16 * kHugePage;

/// For the pages that lie wholly within a block.
void give_back(void* block, size_t bytes) {
  const auto page = static_cast<size_t>(getpagesize());
  if (std::align(page, page, block, bytes) == nullptr) return;
  (void)madvise(block, bytes - bytes % page, MADV_DONTNEED);
}

}  // namespace

std::shared_ptr<std::byte> allocate_pages(int64_t bytes) {
  if (bytes < kHugePage / 2) return allocate(bytes);
  check_tensor_bytes(static_cast<double>(bytes));
  const auto size = static_cast<size_t>(round_up(bytes, kHugePage));
  const size_t mapped = size + kHugePage;
  void* mapping = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(mapping != MAP_FAILED, "out of memory: {} bytes", bytes);
  void* start = mapping;
  size_t room = mapped;
  std::align(kHugePage, size, start, room);
  (void)madvise(start, size, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(start), [=](std::byte*) { munmap(mapping, mapped); }};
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
            give_back(freed, bytes);
            slab.reset();
          }};
}

}  // namespace skiff
