#include "base/huge_pages.h"

#include "base/math.h"
#include "platform/pages.h"

namespace skiff {

std::shared_ptr<std::byte> map_huge_pages(int64_t bytes) {
  const int64_t size = round_up(bytes, kHugePage);
  auto room = static_cast<size_t>(size + kHugePage);
  auto mapping = size + kHugePage <= PTRDIFF_MAX ? platform::map_pages(room) : nullptr;
  require(mapping != nullptr, "out of memory: {} bytes", bytes);
  void* start = mapping.get();
  std::align(kHugePage, static_cast<size_t>(size), start, room);
  platform::prefer_huge_pages(start, static_cast<size_t>(size));
  return {mapping, static_cast<std::byte*>(start)};
}

}  // namespace skiff
