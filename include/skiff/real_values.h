// Moves the quantisation of a model's inputs and outputs into the model.
#pragma once

#include <span>

#include "skiff/model.h"

namespace skiff {

/// An integer input or output whose level q stands for (q - zero_point) * scale.
struct LevelScale {
  size_t index = 0;  ///< among the model's inputs, or its outputs
  float scale = 1;
  int zero_point = 0;
};

/// The same model, with float32 in the place of these inputs and outputs of 8 or 16 bits.
SKIFF_API Model with_real_values(const Model& model, std::span<const LevelScale> inputs,
                                 std::span<const LevelScale> outputs);

}  // namespace skiff
