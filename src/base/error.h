// Building messages and throwing them.
//
//   require(x.rank() == 4, "expected an image, found shape {}", x);
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/format.h"
#include "skiff/error.h"

namespace skiff {

/// For Error and Unsupported.
template <class Thrown>
[[noreturn]] void throw_erased(const char* pattern, std::initializer_list<Printable> arguments);

template <class Thrown, class... Simple>
[[noreturn, gnu::cold, gnu::noinline]] void throw_simplified(const char* pattern,
                                                             Simple... arguments) {
  throw_erased<Thrown>(pattern, {Printable(arguments)...});
}

template <class... Args>
[[noreturn, gnu::always_inline]] inline void fail(const char* pattern, const Args&... arguments) {
  throw_simplified<Error>(pattern, simplified(arguments)...);
}

template <class... Args>
[[noreturn, gnu::always_inline]] inline void unsupported(const char* pattern,
                                                         const Args&... arguments) {
  throw_simplified<Unsupported>(pattern, simplified(arguments)...);
}

template <class... Args>
[[gnu::always_inline]] inline void require(bool condition, const char* pattern,
                                           const Args&... arguments) {
  if (!condition) [[unlikely]] {
    fail(pattern, arguments...);
  }
}

/// Inside a catch block for Error: throws the same kind of error again as "context: message".
[[noreturn]] void rethrow_within(std::string_view context);

std::string join(std::span<const std::string> parts, std::string_view separator);

}  // namespace skiff
