// Float weights stored as float16 or int8, with a scale for each output channel. The scale keeps a
// channel whose batch norm made it tiny, or huge, as precise as the others.
#pragma once

#include <optional>

#include "skiff/tensor.h"

namespace skiff::native {

/// weight = element * scales[its position along `axis`]
struct NarrowWeights {
  Tensor elements;
  Tensor scales;
  int axis = 0;
};

/// Nothing if a weight is infinite or NaN.
std::optional<NarrowWeights> narrow_weights(const Tensor& weights, int axis, DType dtype);
Tensor widen_weights(const NarrowWeights& narrow);

}  // namespace skiff::native
