#include "base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "base/limits.h"
#include "base/math.h"

namespace skiff {

std::shared_ptr<std::byte> allocate(int64_t bytes) {
  check_tensor_bytes(static_cast<double>(static_cast<uint64_t>(bytes)));
  void* block = nullptr;
  const auto size = static_cast<size_t>(std::max<int64_t>(bytes, 1));
  require(posix_memalign(&block, kAlignment, size) == 0, "out of memory: {} bytes", bytes);
  return {static_cast<std::byte*>(block), std::free};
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

std::byte* Arena::reserve(int64_t bytes) {
  if (bytes > size_ || !block_) {
    release();
    block_ = allocate(bytes);
    size_ = bytes;
  }
  return block_.get();
}

}  // namespace skiff
