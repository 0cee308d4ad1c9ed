// Rounds weights so that the layer's *output* changes least, and not each weight.
//
// Inputs are correlated, above all neighbouring pixels. So what one weight loses to rounding, the
// weights that are not yet rounded can partly make up. What is then left of the error has a mean,
// and the bias takes that away.
#pragma once

#include "tools/quantize/ranges.h"

namespace skiff::tools::quantizer {

struct QuantizedWeights {
  Tensor weights;  ///< int8, in the float weights' shape
  Tensor scales;   ///< for each output channel
  Tensor bias;     ///< int32, whose scale is that times the input's
};

/// An entry for each layer. `params` has those of their inputs.
std::vector<QuantizedWeights> round_weights(const Graph& graph,
                                            std::span<const WeightedLayer> layers,
                                            std::span<const QuantParams> params,
                                            const Observer& observer, bool correct_bias);

}  // namespace skiff::tools::quantizer
