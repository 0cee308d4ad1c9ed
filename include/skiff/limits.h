// How much a model may ask for. One that asks for more gets an Error, before the allocation.
#pragma once

#include <cstdint>

#include "skiff/shape.h"

namespace skiff {

/// The defaults are above what real models need. They hold while a model loads and while it runs.
struct Limits {
  int64_t nesting = 32;                     ///< of If, Loop and functions; at most 64
  int64_t rank = Shape::kMaxRank;           ///< which is also the most
  int64_t nodes = 1'000'000;                ///< in one graph, after functions are expanded
  int64_t tensor_bytes = int64_t{1} << 35;  ///< in one tensor or arena
  int64_t folded_bytes = int64_t{1} << 30;  ///< that folding constants may compute for one graph
  int64_t loop_trips = 1'000'000;           ///< in one run, all loops together
};

}  // namespace skiff
