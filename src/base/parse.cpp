#include "base/parse.h"

// libc++ has no from_chars for floats.
#include <fast_float/fast_float.h>

namespace skiff {

std::optional<double> parse_real(std::string_view text) {
  double value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = fast_float::from_chars(std::to_address(text.begin()), end, value);
  return error != std::errc::invalid_argument && stop == end ? std::optional(value) : std::nullopt;
}

}  // namespace skiff
