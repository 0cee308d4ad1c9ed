// Cuts a step in two, so that a device runs the model itself at sizes that never change.
//
// Masks, positions and angles follow from the length of the context alone. The host works those
// out, node by node. All that depends on the tokens or on a cache is the device's.
#pragma once

#include <span>
#include <string>

#include "passes/decoder/signature.h"

namespace skiff::decoding {

struct SplitStep {
  Graph host;    ///< takes the step's inputs, and gives those of `device`
  Graph device;  ///< gives the logits
  /// For each input of `device`: whether it is only the mask of attention over a growing cache.
  std::vector<bool> is_mask;
};

/// Why the device's part of a step would need a plan for each length; empty if it would not.
std::string why_not_split(const Graph& step, std::span<const Role> roles);

/// The result serves inputs of these types, with an attention mask of any length.
SplitStep split_step(const Graph& step, std::span<const Role> roles,
                     std::span<const Tensor> inputs);

}  // namespace skiff::decoding
