#include "base/hash.h"

#include <algorithm>
#include <cstring>

namespace skiff {

uint64_t hash_bytes(Bytes bytes, uint64_t seed) {
  // Every step is a bijection of the state, so a change within one word always shows.
  const auto mix = [](uint64_t state) {
    state *= 0x9e3779b97f4a7c15U;
    return state ^ (state >> 29);
  };
  uint64_t state = mix(seed ^ mix(bytes.size() + 1));
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[at], std::min(sizeof word, bytes.size() - at));
    state = mix(state ^ word);
  }
  return mix(state);
}

}  // namespace skiff
