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
  /// For a frame whose rows are padded: W, which is then more than the model's fixed width.
  int64_t row_pixels = 0;
};

/// The same model, taking uint8 [N, H, W, 4] at that input: the channels' levels, and a last byte
/// that makes the result 0 if it is 0. So opaque RGBA passes as it is.
SKIFF_API Model with_level_input(const Model& model, const LevelInput& input);

}  // namespace skiff
