// Cross-layer equalisation. All channels of a tensor share one scale, so a small one gets few
// values. Between two convolutions a channel can be enlarged by the first and shrunk by the second,
// and the function stays the same: relu(s * x) = s * relu(x).
#pragma once

#include "tools/quantize/observer.h"

namespace skiff::tools::quantizer {

void equalize(Graph& graph, const Observer& observer);

}  // namespace skiff::tools::quantizer
