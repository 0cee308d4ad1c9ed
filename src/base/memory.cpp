#include "base/memory.h"

#include <new>

#include "base/limits.h"
#include "base/math.h"
#include "base/weight_heap.h"

namespace skiff {

std::shared_ptr<std::byte> allocate(int64_t bytes) {
  check_tensor_bytes(static_cast<double>(static_cast<uint64_t>(bytes)));
  if (WeightHeap* heap = WeightHeap::in_force()) {
    if (auto weight = heap->allocate(round_up(bytes, kAlignment))) return weight;
  }
  static constexpr std::align_val_t kBoundary{kAlignment};
  void* block = operator new(static_cast<size_t>(bytes), kBoundary, std::nothrow);
  require(block != nullptr, "out of memory: {} bytes", bytes);
  return {static_cast<std::byte*>(block),
          [](std::byte* freed) { operator delete(freed, kBoundary); }};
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
