// fmt's back end, without locales: they would add hundreds of kilobytes to a static link.
#define FMT_HEADER_ONLY 1
#define FMT_STATIC_THOUSANDS_SEPARATOR ','
#define FMT_USE_LOCALE 0
#include "base/error.h"

#include <fmt/format.h>

namespace skiff {

std::string format_erased(const char* pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

void rethrow_within(std::string_view context) {
  try {
    throw;
  } catch (const Unsupported& error) {
    unsupported("{}: {}", context, error.what());
  } catch (const Error& error) {
    fail("{}: {}", context, error.what());
  }
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

}  // namespace skiff
