// The fields of Limits by name, for the interfaces in other languages.
#pragma once

#include <cstdint>
#include <iterator>

#include "skiff/limits.h"

namespace skiff {

struct LimitRow {
  const char* name;
  int64_t Limits::*field;
};

inline constexpr LimitRow kLimitTable[] = {
    {"nesting", &Limits::nesting},
    {"rank", &Limits::rank},
    {"nodes", &Limits::nodes},
    {"tensor_bytes", &Limits::tensor_bytes},
    {"folded_bytes", &Limits::folded_bytes},
    {"loop_trips", &Limits::loop_trips},
};
static_assert(sizeof(Limits) / sizeof(int64_t) == std::size(kLimitTable), "a limit has no row");

}  // namespace skiff
