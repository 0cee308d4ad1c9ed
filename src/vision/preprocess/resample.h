// From a picture to a model's input in one pass, a row at a time.
//
// For each output row: blend the source rows that it needs, which is plain vector code whatever the
// pixel format; blend across, one pixel to a register; normalise and store. Only a few rows exist
// in between, and source rows that no output needs are never converted.
#pragma once

#include <array>
#include <optional>

#include "vision/preprocess/resize_geometry.h"
#include "vision/preprocess/resize_weights.h"

namespace skiff::vision {

enum class Channels : uint8_t { kRgb, kBgr, kGrey };

/// How levels become the numbers that a model wants.
struct PixelConversion {
  Interpolation interpolation = Interpolation::kLinear;
  Channels channels = Channels::kRgb;
  /// value = level * gain + offset, in the model's order of channels
  std::array<float, 3> gain = {1, 1, 1};
  std::array<float, 3> offset = {};
  /// The level of the padding. Without one, padding is 0 after normalisation.
  std::optional<float> fill;

  int channel_count() const { return channels == Channels::kGrey ? 1 : 3; }
};

/// Writes normalised floats: [channels, height, width].
void write_planes(const Image& image, const ResizeGeometry& geometry,
                  const PixelConversion& conversion, float* planes);

/// Writes levels, for a device to normalise: [height, width, 4]. The channels come first. The last
/// byte is 0 where the input must be zero, which no level can express, and 1 elsewhere.
void write_levels(const Image& image, const ResizeGeometry& geometry,
                  const PixelConversion& conversion, uint8_t* levels);

}  // namespace skiff::vision
