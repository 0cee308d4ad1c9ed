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
