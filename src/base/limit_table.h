// The fields of Limits by name, with the most that each may be.
#pragma once

#include <cstdint>
#include <iterator>

#include "skiff/limits.h"

namespace skiff {

struct LimitRow {
  const char* name;
  int64_t Limits::*field;
  int64_t most;
};

inline constexpr LimitRow kLimitTable[] = {
    // Readers, passes and the executor recurse once for each level, on the caller's stack.
    {"nesting", &Limits::nesting, 64},
    {"rank", &Limits::rank, Shape::kMaxRank},
    // Values are numbered in 32 bits, and a node may bring several.
    {"nodes", &Limits::nodes, 100'000'000},
    {"tensor_bytes", &Limits::tensor_bytes, int64_t{1} << 43},
    {"folded_bytes", &Limits::folded_bytes, int64_t{1} << 43},
    {"loop_trips", &Limits::loop_trips, INT64_MAX},
};
static_assert(sizeof(Limits) / sizeof(int64_t) == std::size(kLimitTable), "a limit has no row");

}  // namespace skiff
