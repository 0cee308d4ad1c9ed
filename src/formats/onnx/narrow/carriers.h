// The last step of an import: bytes take the place of the narrow types.
#pragma once

#include "ir/graph.h"

namespace skiff::onnx {

/// Gives each narrow value the type that carries it, so no pass or back end meets one. A BitCast
/// stands at each of the model's narrow inputs and outputs.
void carry_narrow_types(Graph& graph);

}  // namespace skiff::onnx
