// Takes a graph apart into smaller graphs.
#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"

namespace skiff {

/// Each part takes time for its own nodes alone, however large the whole is.
class Splitter {
 public:
  explicit Splitter(Graph& whole)
      : whole_(whole), reads_(Uses(whole).count), local_(whole.values.size(), kNone) {}

  /// Moves these nodes, in running order, out of the whole, which keeps its values. Constants come
  /// along; the outputs are the values that the rest of the whole reads or returns.
  Subgraph take(std::span<const int> nodes);

 private:
  Graph& whole_;
  std::vector<int> reads_;      // by value
  std::vector<ValueId> local_;  // by value: its id in the part being made
};

}  // namespace skiff
