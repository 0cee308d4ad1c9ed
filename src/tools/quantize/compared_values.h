// Which of a graph's values tell whether it still gives the same answers.
//
// The outputs alone would hide too much. One may hold boxes in pixels beside scores below 1, or a
// small offset on a large anchor. Another may come from NMS, and change altogether at a tie.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace skiff::tools::quantizer {

struct ComparedValue {
  ValueId value = kNone;
  /// Whether a sigmoid or a softmax made it, so that it may hold probabilities.
  bool is_squashed = false;
  std::optional<int64_t> softmax_axis;
};

/// The outputs; but where those come from a choice, such as NMS makes, the floats that decide it.
std::vector<ValueId> deciding_values(const Graph& graph);

/// The parts that those values are joined from, and the last layers' results behind each part that
/// is not squashed.
std::vector<ComparedValue> compared_values(const Graph& graph, std::span<const ValueId> deciding);

}  // namespace skiff::tools::quantizer
