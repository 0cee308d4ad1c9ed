#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace skiff {

uint64_t hash_bytes(Bytes bytes, uint64_t seed) { return XXH64(bytes.data(), bytes.size(), seed); }

uint64_t checksum(Bytes bytes) { return XXH64(bytes.data(), bytes.size(), 0); }

}  // namespace skiff
