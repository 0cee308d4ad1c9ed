// From a sheet of settings to the typed form that the passes use.
#pragma once

#include "vision/resample.h"
#include "vision/sheet.h"

namespace skiff::vision {

/// As users write them.
std::string_view setting_of(Fit fit);
std::string_view setting_of(Rounding rounding);

Framing read_framing(Sheet& sheet);
/// Without `normalises`, for a model that takes bytes, the values are the levels.
Conversion read_conversion(Sheet& sheet, bool pads, bool normalises);

/// Whether a picture may leave part of the input empty.
constexpr bool may_pad(const Framing& framing) {
  return framing.fit == Fit::kLetterbox || framing.fit == Fit::kCorner ||
         framing.pad_multiple > 1 || framing.crop_ratio > 1;
}

}  // namespace skiff::vision
