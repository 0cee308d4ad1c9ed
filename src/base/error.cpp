#include "base/error.h"

namespace skiff {

template <class Thrown>
void throw_erased(const char* pattern, std::initializer_list<Printable> arguments) {
  throw Thrown(format_erased(pattern, arguments));
}
template void throw_erased<Error>(const char*, std::initializer_list<Printable>);
template void throw_erased<Unsupported>(const char*, std::initializer_list<Printable>);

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
