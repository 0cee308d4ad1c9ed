// From the order in which letters stand on a line to the order in which they are read.
//
// A recogniser goes from left to right, also over Arabic or Hebrew. This undoes Unicode's
// bidirectional algorithm (UAX #9) for text without explicit embeddings: right-to-left runs are
// reversed, and the numbers and Latin words within them keep their order.
#pragma once

#include <string_view>
#include <vector>

namespace skiff::vision {

/// Of letters. Digits and punctuation belong to neither.
struct ScriptCounts {
  size_t left_to_right = 0;
  size_t right_to_left = 0;
};

ScriptCounts count_scripts(std::u32string_view text);

struct LogicalLetter {
  size_t index;        ///< in the visual order
  char mirror = '\0';  ///< the bracket that takes its place, if any
};

std::vector<LogicalLetter> logical_order(std::u32string_view visual, bool is_right_to_left);

}  // namespace skiff::vision
