// Finds the layers that must stay in fp32 for a model to be right in fp16.
//
// Where an error shows says little about its cause: a subtraction exposes the rounding of the layer
// before it. So the search asks the device. It starts with every layer in fp32, and gives runs of
// layers back to fp16, halving each run that fails. Long runs are tried first, so a search that is
// cut short has given back the most that it could.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace skiff {

struct Fp32Trial {
  const std::vector<bool>& in_fp32;  ///< for each layer, in running order
  /// The run of layers that is on trial.
  size_t first;
  size_t count;
};

/// Returns the last choice that `passes` accepted, or else every layer. A layer that stays costs up
/// to 2 log2(layers) trials.
std::vector<bool> find_fp32_layers(size_t layers,
                                   const std::function<bool(const Fp32Trial&)>& passes,
                                   size_t max_trials = SIZE_MAX);

}  // namespace skiff
