// 64-bit hashes, by xxHash. They are no defence against deliberate collisions.
#pragma once

#include <cstdint>

#include "base/file.h"

namespace skiff {

/// Pass an earlier result as `seed` to hash several pieces. No user's file but a cache holds it.
/// The conformance suite draws its graphs from it, so a change moves the figures measured on those.
uint64_t hash_bytes(Bytes bytes, uint64_t seed = 0);

/// XXH64 with seed 0. Users' files hold it, so it can never change.
uint64_t checksum(Bytes bytes);

}  // namespace skiff
