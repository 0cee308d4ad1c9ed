// Aligned allocation, and the arena that plans share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace skiff {

/// A cache line, and the widest vector.
inline constexpr int64_t kAlignment = 64;

/// Uninitialised bytes on a kAlignment boundary. Throws Error past the limit on tensor bytes, and
/// when there is no memory.
std::shared_ptr<std::byte> allocate(int64_t bytes);

/// One block that only grows. Plans hold offsets into it, so any number of cached plans cost the
/// memory of the largest.
class Arena {
 public:
  /// Makes room for `bytes`. Growing moves the block and loses its content.
  std::byte* reserve(int64_t bytes);
  int64_t size() const { return size_; }
  void release() { *this = {}; }

 private:
  std::shared_ptr<std::byte> block_;
  int64_t size_ = 0;
};

}  // namespace skiff
