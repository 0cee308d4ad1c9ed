#include "platform/windows/win32.h"

#include <array>

#include "platform/path.h"

namespace skiff::platform {

std::wstring to_wide(std::string_view utf8) { return to_path(utf8).native(); }

std::string from_wide(std::wstring_view text) {
  std::string utf8(3 * text.size(), '\0');
  utf8.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                  utf8.data(), static_cast<int>(utf8.size()), nullptr, nullptr));
  return utf8;
}

std::wstring full_path(const std::string& path) {
  const std::wstring name = to_wide(path);
  return text_from([&](wchar_t* text, DWORD size) {
    return GetFullPathNameW(name.c_str(), size, text, nullptr);
  });
}

Handle open_existing(const std::string& path, DWORD access, DWORD sharing) {
  return Handle(CreateFileW(to_wide(path).c_str(), access, sharing, nullptr, OPEN_EXISTING,
                            FILE_FLAG_BACKUP_SEMANTICS, nullptr));
}

bool means_absent(DWORD error) {
  return error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND;
}

// The standard library's text for it is not in UTF-8.
std::string error_text(DWORD error) {
  std::array<wchar_t, 512> buffer{};
  const DWORD length =
      FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr, error, 0,
                     buffer.data(), static_cast<DWORD>(buffer.size()), nullptr);
  std::string text = from_wide({buffer.data(), length});
  text.erase(text.find_last_not_of(". \r\n") + 1);
  return text.empty() ? "error " + std::to_string(error) : text;
}

void cannot(const char* action, const std::string& path, const std::string& cause) {
  throw Error(std::string("cannot ") + action + " '" + path + "': " + cause);
}

void check_call(bool succeeded, const char* action, const std::string& path) {
  if (!succeeded) cannot(action, path, error_text(GetLastError()));
}

}  // namespace skiff::platform
