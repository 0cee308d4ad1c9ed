// Numbers from text, whatever the application's locale. Each gives nothing unless all of the text
// is one number.
#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace skiff {

template <class Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value, base);
  return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

/// Also "inf" and "nan". A number past a double's range is infinite, or zero.
std::optional<double> parse_real(std::string_view text);

}  // namespace skiff
