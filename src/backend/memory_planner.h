// Places blocks in one arena, so that two share bytes only if their lifetimes do not meet.
#pragma once

#include <cstdint>
#include <span>

#include "base/memory.h"

namespace skiff {

struct ArenaBlock {
  int64_t bytes = 0;
  int first_step = 0;  ///< the block is live from this step to last_step, inclusive
  int last_step = 0;
  int64_t offset = 0;  ///< the result
};

/// Sets every offset to a multiple of `alignment`, and returns the size of the arena.
/// Values that alias one another are one block: that is for the caller to declare.
int64_t place_blocks(std::span<ArenaBlock> blocks, int64_t alignment = kAlignment);

}  // namespace skiff
