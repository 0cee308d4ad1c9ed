// Moves a picture's normalisation into the model, so that a device is sent bytes and not floats.
#pragma once

#include <span>

#include "skiff/model.h"

namespace skiff {

struct LevelInput {
  size_t index = 0;  ///< among the model's inputs
  /// value = level * gain + offset, for each of up to three channels
  std::span<const float> gain;
  std::span<const float> offset;
  bool channels_last = false;  ///< how the model itself takes the picture
};

/// The same model, taking uint8 [N, H, W, 4] at that input: the channels' levels, and in the last
/// byte a factor of 0 or 1 for the result.
SKIFF_API Model with_level_input(const Model& model, const LevelInput& input);

}  // namespace skiff
