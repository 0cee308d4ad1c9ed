// Takes a graph apart into smaller graphs.
#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"

namespace skiff {

/// Some of a graph's nodes as a graph of their own.
struct Subgraph {
  Graph graph;
  std::vector<ValueId> inputs;   ///< the parent's id for each of graph.inputs
  std::vector<ValueId> outputs;  ///< the same for graph.outputs
};

/// Each part takes time for its own nodes alone, however large the whole is.
class GraphSplitter {
 public:
  explicit GraphSplitter(Graph& whole)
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
