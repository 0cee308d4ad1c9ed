// Windows' own interface: its handles, its UTF-16 text, and the report of a call that failed.
#pragma once

#include <windows.h>

#include <string>
#include <string_view>
#include <utility>

namespace skiff::platform {

inline constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

class Handle {
 public:
  explicit Handle(HANDLE handle = INVALID_HANDLE_VALUE) : handle_(handle) {}
  Handle(Handle&& other) noexcept : handle_(other.release()) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Handle() {
    if (*this) CloseHandle(handle_);
  }

  /// Some calls fail with the one value, and some with the other.
  explicit operator bool() const { return handle_ != INVALID_HANDLE_VALUE && handle_ != nullptr; }
  HANDLE get() const { return handle_; }
  HANDLE release() { return std::exchange(handle_, INVALID_HANDLE_VALUE); }

 private:
  HANDLE handle_;
};

/// Throws Error for what is not UTF-8.
std::wstring to_wide(std::string_view utf8);
std::string from_wide(std::wstring_view text);

/// The text from call(buffer, size), which returns its length, or the size that it needs. Empty if
/// the call fails.
template <class Call>
std::wstring text_from(Call call) {
  std::wstring text;
  for (DWORD size = MAX_PATH;;) {
    text.resize(size);
    const DWORD length = call(text.data(), size);
    if (length < size) return text.substr(0, length);
    size = 2 * length;
  }
}

std::wstring full_path(const std::string& path);

/// A file or a folder. With no `access` it can only be asked about, and disturbs nobody.
Handle open_existing(const std::string& path, DWORD access = 0, DWORD sharing = kShareAll);
bool means_absent(DWORD error);

std::string error_text(DWORD error);
[[noreturn]] void cannot(const char* action, const std::string& path, const std::string& cause);
void check_call(bool succeeded, const char* action, const std::string& path);

}  // namespace skiff::platform
