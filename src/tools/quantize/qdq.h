// Puts Quantize and Dequantize into a float graph.
#pragma once

#include <map>

#include "tools/quantize/weights.h"

namespace skiff::tools::quantizer {

/// All that calibration found. Any choice of its layers makes a model.
struct Calibration {
  std::vector<QuantParams> params;             ///< by value
  std::map<size_t, QuantizedWeights> weights;  ///< by node
};

struct QdqGraph {
  Graph graph;  ///< in which the float graph's values keep their ids
  /// For each of those, its Dequantize's result if it has one, and else itself.
  std::vector<ValueId> rounded;
};

QdqGraph insert_qdq(const Graph& graph, const Int8Placement& placement,
                    const Calibration& calibration);

}  // namespace skiff::tools::quantizer
