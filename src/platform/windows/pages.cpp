#include "platform/pages.h"

#include "platform/windows/win32.h"

namespace skiff::platform {

std::shared_ptr<std::byte> map_pages(size_t bytes) {
  void* start = VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (start == nullptr) return nullptr;
  return {static_cast<std::byte*>(start), [=](std::byte*) { VirtualFree(start, 0, MEM_RELEASE); }};
}

// Large pages need a privilege that users lack, and no call backs fresh pages.
void prefer_huge_pages(void* /*block*/, size_t /*bytes*/) {}
void prefer_small_pages(void* /*block*/, size_t /*bytes*/) {}
void prefault(void* /*block*/, size_t /*bytes*/) {}

void discard(void* block, size_t bytes) {
  constexpr size_t kPage = 4096;
  if (std::align(kPage, kPage, block, bytes) == nullptr) return;
  bytes -= bytes % kPage;
  // The block may be the heap's, so its pages stay committed. Unlocking takes them out of the
  // working set.
  VirtualAlloc(block, bytes, MEM_RESET, PAGE_READWRITE);
  VirtualUnlock(block, bytes);
}

}  // namespace skiff::platform
