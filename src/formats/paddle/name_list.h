// Lists of names, written as one text with spaces between them. A table of them is short to read.
#pragma once

#include <algorithm>
#include <string_view>

namespace skiff::paddle {

/// Removes the first word of a list and returns it.
inline std::string_view next_word(std::string_view& words) {
  const std::string_view word = words.substr(0, words.find(' '));
  words.remove_prefix(std::min(word.size() + 1, words.size()));
  return word;
}

inline bool is_among(std::string_view word, std::string_view words) {
  while (!words.empty()) {
    if (next_word(words) == word) return true;
  }
  return false;
}

}  // namespace skiff::paddle
