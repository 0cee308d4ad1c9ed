// What a Model holds, and how tools and tests make one from a graph of their own.
#pragma once

#include <string>
#include <vector>

#include "backend/weight_cache.h"
#include "base/limits.h"
#include "ir/network.h"
#include "runtime/schedule.h"
#include "skiff/model.h"

namespace skiff {

struct Model::State {
  explicit State(Network imported);

  std::vector<std::string> layer_names;  ///< sorted; from before any layers were fused
  Network network;                       ///< optimised
  Schedule schedule;
  int64_t weight_bytes;  ///< of the network's constants
  WeightCache packed_weights;
  Limits limits = skiff::limits();  ///< those in force when it was loaded
};

/// Optimises the graph. Where the network lists no inputs or no outputs, they are taken from the
/// graph and named input0, input1, ... and output0, output1, ...
Model make_model(Network network);

}  // namespace skiff
