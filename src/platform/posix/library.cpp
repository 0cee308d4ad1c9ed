#include "platform/library.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include "platform/path.h"

namespace skiff::platform {

std::optional<Library> Library::open(const std::string& name, std::string& cause) {
  if (void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return Library(handle);
  cause = dlerror();
  return std::nullopt;
}

// Unlike the program's own handle, this also sees what was loaded along with a plugin.
Library Library::linked() { return Library(RTLD_DEFAULT); }

void* Library::find_address(const char* name) const { return dlsym(handle_, name); }

std::string own_binary() {
  static const char kOwnByte = 0;
  Dl_info own{};
  Dl_info program{};
  dladdr(&kOwnByte, &own);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  dladdr(reinterpret_cast<void*>(getauxval(AT_PHDR)), &program);
  // The loader knows a program only by the name that it was started with.
  const char* name = own.dli_fbase == program.dli_fbase ? "/proc/self/exe" : own.dli_fname;
  std::error_code absent;
  return to_utf8(std::filesystem::canonical(name, absent));
}

}  // namespace skiff::platform
