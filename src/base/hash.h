// A fast 64-bit hash for cache keys and checksums. It is no defence against deliberate collisions.
#pragma once

#include <cstdint>

#include "base/file.h"

namespace skiff {

/// Pass an earlier result as `seed` to hash several pieces.
uint64_t hash_bytes(Bytes bytes, uint64_t seed = 0);

}  // namespace skiff
