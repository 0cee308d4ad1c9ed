// Which quantised layers a CPU leaves in floats unless it is asked for int8.
//
// Each kind of layer was timed in both forms with AVX2 and with the portable kernels, on a core
// that multiplies integers no faster than floats (Zen 1). Integers won or tied wherever the weights
// fit eight bits, as floats must spell out each rounding. The two exceptions are below.
#include "passes/passes.h"

namespace skiff::passes {

bool faster_in_integers(const Graph& graph, const Node& layer, bool doubled) {
  // Twice the work took 1.6 times as long as floats, and 5.7 times for a depthwise layer.
  if (doubled) return false;
  // With one input channel in a group, the dot products are mostly padding: 1.4 times as long.
  const auto* transposed = layer.as<op::ConvTranspose>();
  return transposed == nullptr || graph.shape(layer.inputs[1])[0] > transposed->groups;
}

}  // namespace skiff::passes
