// Building messages and throwing them.
//
//   require(x.rank() == 4, "expected an image, found shape {}", x);
//
// Only fmt's small front end is included here; its back end is compiled once, in error.cpp.
#pragma once

#include <fmt/core.h>

#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "skiff/error.h"

namespace skiff {

std::string format_erased(const char* pattern, fmt::format_args arguments);

/// Skiff's own types print through their to_string.
template <class T>
decltype(auto) printable(const T& value) {
  if constexpr (!std::is_arithmetic_v<T> && requires { to_string(value); }) {
    return to_string(value);
  } else {
    return (value);
  }
}

/// fmt's syntax. Call it as skiff::format where std::format could be found by argument lookup.
template <class... Args>
std::string format(const char* pattern, const Args&... arguments) {
  return [&](const auto&... parts) {
    return format_erased(pattern, fmt::make_format_args(parts...));
  }(printable(arguments)...);
}

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const char* pattern, const Args&... arguments) {
  throw Error(skiff::format(pattern, arguments...));
}

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void unsupported(const char* pattern,
                                                        const Args&... arguments) {
  throw Unsupported(skiff::format(pattern, arguments...));
}

template <class... Args>
void require(bool condition, const char* pattern, const Args&... arguments) {
  if (!condition) [[unlikely]] {
    fail(pattern, arguments...);
  }
}

/// Inside a catch block for Error: throws the same kind of error again as "context: message".
[[noreturn]] void rethrow_within(std::string_view context);

std::string join(std::span<const std::string> parts, std::string_view separator);

}  // namespace skiff
