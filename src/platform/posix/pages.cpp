#include "platform/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace skiff::platform {

std::shared_ptr<std::byte> map_pages(size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(start), [=](std::byte*) { munmap(start, bytes); }};
}

void prefer_huge_pages([[maybe_unused]] void* block, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  madvise(block, bytes, MADV_HUGEPAGE);
#endif
}

void prefer_small_pages([[maybe_unused]] void* block, [[maybe_unused]] size_t bytes) {
#ifdef MADV_NOHUGEPAGE
  madvise(block, bytes, MADV_NOHUGEPAGE);
#endif
}

void prefault([[maybe_unused]] void* block, [[maybe_unused]] size_t bytes) {
#ifdef MADV_POPULATE_WRITE
  // Smaller blocks mostly reuse pages that are there.
  constexpr size_t kWorthACall = size_t{32} << 10;
  if (bytes < kWorthACall) return;
  const size_t into_page = reinterpret_cast<uintptr_t>(block) % getpagesize();
  madvise(static_cast<std::byte*>(block) - into_page, bytes + into_page, MADV_POPULATE_WRITE);
#endif
}

void discard(void* block, size_t bytes) {
  const auto page = static_cast<size_t>(getpagesize());
  if (std::align(page, page, block, bytes) == nullptr) return;
#ifdef __APPLE__
  madvise(block, bytes - bytes % page, MADV_FREE);  // there, the other advice keeps the content
#else
  madvise(block, bytes - bytes % page, MADV_DONTNEED);
#endif
}

}  // namespace skiff::platform
