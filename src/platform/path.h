// Skiff's paths are UTF-8 on every system, whatever its own encoding and the application's locale.
#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <string_view>

#include "skiff/error.h"

namespace skiff::platform {

/// On Windows, where names are text and not bytes, it throws Error for what is not UTF-8.
inline std::filesystem::path to_path(std::string_view utf8) {
  try {
    return std::u8string(utf8.begin(), utf8.end());
  } catch (const std::runtime_error&) {
    throw Error("the path '" + std::string(utf8) + "' is not in UTF-8");
  }
}

/// With forward slashes. GCC's generic form would lose one of the two in //server/share.
inline std::string to_utf8(const std::filesystem::path& path) {
  const std::u8string native = path.u8string();
  std::string text(native.begin(), native.end());
  std::replace(text.begin(), text.end(),
               static_cast<char>(std::filesystem::path::preferred_separator), '/');
  return text;
}

}  // namespace skiff::platform
