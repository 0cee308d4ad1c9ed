// From the letters along a line to its text and the boxes of its words.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "skiff/vision/text_reader.h"
#include "vision/ocr/box.h"

namespace skiff::vision {

struct Letter {
  std::string_view text;
  float place = 0;  ///< as in LineBox
  float probability = 0;
};

struct SeenLine {
  LineBox box;
  std::vector<Letter> letters;  ///< from left to right, whatever the script
};

/// A page's lines come together, as its script decides the direction of a mixed line.
std::vector<TextLine> spell_lines(std::span<const SeenLine> lines);

}  // namespace skiff::vision
