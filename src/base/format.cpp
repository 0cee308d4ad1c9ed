// The one place where fmt is compiled, so that no library of it is linked. No locale applies.
#define FMT_HEADER_ONLY
// Recent Clang rejects fmt 10's check of its own patterns. Skiff's are all read at run time.
#define FMT_CONSTEVAL
#define FMT_USE_LONG_DOUBLE 0  // Skiff has none
#define FMT_STATIC_THOUSANDS_SEPARATOR ','
#include "base/format.h"

#include <fmt/format.h>

namespace skiff {

std::string vformat(std::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace skiff
