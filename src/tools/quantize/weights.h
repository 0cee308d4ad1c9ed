// Rounds weights so that the layer's *output* changes least, and not each weight.
//
// Inputs are correlated, above all neighbouring pixels. So what one weight loses to rounding, the
// weights that are not yet rounded can partly make up. What is then left of the error has a mean,
// and the bias takes that away.
#pragma once

#include "tools/quantize/ranges.h"

namespace skiff::tools::quantizer {

struct IntegerWeights {
  Tensor weights;  ///< int8, in the float weights' shape
  Tensor scales;   ///< for each output channel
  Tensor bias;     ///< int32, in steps of the scale times the input's step
};

/// An entry for each layer. `steps` has those of their inputs.
std::vector<IntegerWeights> round_weights(const Graph& graph, std::span<const Layer> layers,
                                          std::span<const QuantParams> steps,
                                          const Observer& observer, bool correct_bias);

}  // namespace skiff::tools::quantizer
