// Cuts a graph where sizes depend on data. This is done once for a model, for any input shapes.
//
// A *static* stage can be planned from its inputs' shapes, and from the values of those few inputs
// that shape operands depend on. A *dynamic* stage is one Nms, NonZero, Random, Custom, If or Loop.
// Most models are one static stage. A detector is static, then Nms, then static again, planned for
// each box count. A node that is marked eager is a dynamic stage too.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace skiff {

struct StagedGraph;

/// Why a dynamic stage's node is in no plan.
const char* why_on_host(const Node& node);

struct Stage {
  Graph graph;  ///< for a dynamic stage, its one node
  bool is_dynamic = false;
  /// The whole graph's ids for graph.inputs and graph.outputs.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  /// For each input of a static stage: whether a plan depends on its elements.
  std::vector<bool> by_value;
  /// The whole graph's values that no later stage reads, and that are not its outputs.
  std::vector<ValueId> spent;
  /// For a dynamic stage: whether it makes an output of the whole graph.
  bool makes_output = false;
  /// An If's two branches, or a Loop's body.
  std::vector<StagedGraph> children;
};

struct StagedGraph {
  explicit StagedGraph(Graph graph);

  std::vector<Stage> stages;
  size_t value_count = 0;
  std::vector<ValueId> inputs;
  /// All different, and each made by a static stage or an eager node.
  std::vector<ValueId> outputs;
};

}  // namespace skiff
