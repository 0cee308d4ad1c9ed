// Memory on huge pages, where the system grants them. Weights and activations are walked from end
// to end on every run: on 4 KiB pages that misses the TLB, and a first touch takes three times as
// long.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace skiff {

/// Like allocate(), which it falls back on for a small block.
std::shared_ptr<std::byte> allocate_pages(int64_t bytes);

/// Hands out blocks one after another from shared pages, so that small layers get huge pages too.
/// A block that is freed gives its own pages back.
class Slabs {
 public:
  std::shared_ptr<std::byte> allocate(int64_t bytes);

 private:
  std::weak_ptr<std::byte> slab_;  // kept alive by its blocks alone
  int64_t size_ = 0;
  int64_t used_ = 0;
};

}  // namespace skiff
