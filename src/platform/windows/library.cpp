#include "platform/library.h"

#include "platform/path.h"
#include "platform/windows/win32.h"

namespace skiff::platform {

std::optional<Library> Library::open(const std::string& name, std::string& cause) {
  // A name alone is sought beside the program and in the system, and never in the working folder,
  // which may have come with a model.
  const bool is_path = to_path(name).has_parent_path();
  const std::wstring file = is_path ? full_path(name) : to_wide(name);
  const DWORD search = is_path ? LOAD_WITH_ALTERED_SEARCH_PATH : LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;
  DWORD mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);  // or a damaged file would open a dialog
  HMODULE module = LoadLibraryExW(file.c_str(), nullptr, search);
  const DWORD error = GetLastError();
  SetThreadErrorMode(mode, nullptr);
  if (module != nullptr) return Library(module);
  cause = name + ": " + error_text(error);
  return std::nullopt;
}

// Each module has names of its own. One that is already linked is what open() finds by its name.
Library Library::linked() { return Library(GetModuleHandleW(nullptr)); }

void* Library::find_address(const char* name) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), name));
}

std::string own_binary() {
  static const wchar_t kOwnLetter = 0;
  HMODULE own = nullptr;
  GetModuleHandleExW(
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
      &kOwnLetter, &own);
  return to_utf8(
      text_from([&](wchar_t* text, DWORD size) { return GetModuleFileNameW(own, text, size); }));
}

}  // namespace skiff::platform
