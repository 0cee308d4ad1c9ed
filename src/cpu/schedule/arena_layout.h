// Gives the buffers of a plan their places in the arena.
//
// Two threads that share a tensor each write one half. Where it takes the place of another tensor,
// every line that the other core had last must first be called back from that core's cache. So with
// several threads, tensors of like size take turns in one block, each about the block's middle:
//
//   |   first thread    |   second thread   |
//          | first      |     second |
#pragma once

#include "cpu/schedule/layers.h"

namespace skiff::cpu {

struct ArenaLayout {
  struct Placement {
    int buffer;
    int64_t offset;
  };
  std::vector<Placement> placements;
  int64_t bytes = 0;
};

/// `sizes` is by buffer, and negative for one that is not in the arena. Only buffers of up to
/// `cached_bytes` take turns in a block.
ArenaLayout lay_out_arena(const Layers& layers, std::span<const int64_t> sizes,
                          int64_t cached_bytes);

}  // namespace skiff::cpu
