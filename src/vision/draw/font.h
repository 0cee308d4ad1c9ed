// Renders text with the system's fonts, by FreeType.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "vision/image/geometry.h"

namespace skiff::vision {

/// How much ink each pixel of a line of text has, from 0 to 255.
struct TextBitmap {
  Size size;
  std::vector<uint8_t> coverage;
};

class Fonts {
 public:
  /// Opens those of some well-known font files that this machine has.
  Fonts();

  /// Each character comes from the first font that has it. Empty where there are no fonts, and in
  /// a build without codecs.
  TextBitmap render(std::string_view text, int height) const;

 private:
  struct Faces;
  std::shared_ptr<Faces> faces_;
};

}  // namespace skiff::vision
