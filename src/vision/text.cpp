#include "vision/text.h"

#include <algorithm>
#include <cmath>

#include "base/parse.h"
#include "platform/path.h"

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
  try {
    // The standard's decoder that needs no locale. GCC 12's lets surrogates through.
    const std::u32string points = platform::to_path(text).u32string();
    const auto is_surrogate = [](char32_t point) { return point >= 0xD800 && point <= 0xDFFF; };
    return std::ranges::any_of(points, is_surrogate) ? std::nullopt : std::optional(points);
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

std::optional<double> parse_number(std::string_view text) {
  const size_t slash = text.find('/');
  const auto top = parse_real(trim(text.substr(0, slash)));
  const auto bottom =
      slash == std::string_view::npos ? 1.0 : parse_real(trim(text.substr(slash + 1)));
  if (!top || !bottom || !std::isfinite(static_cast<float>(*top / *bottom))) return std::nullopt;
  return *top / *bottom;
}

std::optional<int> parse_whole_number(std::string_view text) {
  const std::optional<double> value = parse_number(text);
  if (!value || *value != std::floor(*value) || std::abs(*value) > 1e9) return std::nullopt;
  return static_cast<int>(*value);
}

std::optional<PerChannel> parse_per_channel(std::string_view text) {
  const std::vector<std::string> parts = split(text, ',');
  PerChannel values{};
  for (size_t channel = 0; channel < values.size(); ++channel) {
    const std::optional<double> value = parse_number(parts[channel % parts.size()]);
    if (!value || (parts.size() != 1 && parts.size() != values.size())) return std::nullopt;
    values[channel] = *value;
  }
  return values;
}

}  // namespace skiff::vision
