#include "base/error.h"

namespace skiff {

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
