#include "platform/library.h"

#include <dlfcn.h>

namespace skiff::platform {

std::optional<Library> Library::open(const std::string& name, std::string& cause) {
  if (void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return Library(handle);
  cause = dlerror();
  return std::nullopt;
}

// Unlike the program's own handle, this also sees what was loaded along with a plugin.
Library Library::linked() { return Library(RTLD_DEFAULT); }

void* Library::find_address(const char* name) const { return dlsym(handle_, name); }

}  // namespace skiff::platform
