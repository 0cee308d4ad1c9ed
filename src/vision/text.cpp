#include "vision/text.h"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace skiff::vision {

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    if (letter == separator) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

bool is_among(std::string_view word, std::string_view words) {
  while (!words.empty()) {
    const size_t end = std::min(words.find(' '), words.size());
    if (words.substr(0, end) == word) return true;
    words.remove_prefix(std::min(end + 1, words.size()));
  }
  return false;
}

std::optional<std::u32string> code_points(std::string_view text) {
  constexpr char32_t kLeastOfLength[] = {1, 0, 0x80, 0x800, 0x10000};
  std::u32string points;
  for (size_t at = 0; at < text.size();) {
    const auto lead = static_cast<uint8_t>(text[at++]);
    const int length = std::countl_one(lead);
    if (length == 1 || length > 4) return std::nullopt;
    char32_t point = lead & (0x7FU >> length);
    for (int i = 1; i < length; ++i, ++at) {
      if (at == text.size() || (text[at] & 0xC0) != 0x80) return std::nullopt;
      point = point << 6 | (text[at] & 0x3FU);
    }
    const bool is_surrogate = point >> 11 == 0x1B;
    if (point < kLeastOfLength[length] || point > 0x10FFFF || is_surrogate) return std::nullopt;
    points += point;
  }
  return points;
}

}  // namespace skiff::vision
