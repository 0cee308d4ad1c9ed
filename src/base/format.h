// Text from a pattern and its arguments, by fmt. Skiff's own types print through their to_string.
//
//   format("{} has {:.1f} ms in {:<8}", shape, 1.25, name)
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace skiff {

/// The argument as a type that fmt knows.
template <class T>
auto printable(const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    return std::string_view(value);
  } else if constexpr (std::is_convertible_v<const T&, int64_t>) {
    return static_cast<int64_t>(value);
  } else {
    return std::string(to_string(value));
  }
}

std::string vformat(std::string_view pattern, fmt::format_args arguments);

/// Call it as skiff::format where std::format could be found by argument lookup.
template <class... Args>
std::string format(std::string_view pattern, const Args&... arguments) {
  return [pattern](const auto&... known) {
    return skiff::vformat(pattern, fmt::make_format_args(known...));
  }(printable(arguments)...);
}

}  // namespace skiff
