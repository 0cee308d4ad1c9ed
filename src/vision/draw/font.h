// Renders text with the system's fonts.
#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "vision/image/geometry.h"
#include "vision/image/stb.h"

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

  /// Each character comes from the first font that has it. Empty where there are no fonts.
  TextBitmap render(std::string_view text, int height) const;

 private:
  struct Face {
    MappedFile file;
    stbtt_fontinfo info{};
  };
  const stbtt_fontinfo& font_for(int character) const;

  std::deque<Face> faces_;
};

}  // namespace skiff::vision
