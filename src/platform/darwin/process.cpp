// What macOS and iOS tell a process about itself, beyond POSIX.
#include "platform/process.h"

#include <dlfcn.h>
#include <sys/resource.h>

#include "platform/file.h"
#include "platform/library.h"
#include "platform/path.h"

namespace skiff::platform {

int64_t peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

// The scheduler alone places threads, by the quality of service that they inherit.
std::vector<int> allowed_cpus() { return {}; }
void keep_thread_to(const std::vector<int>& /*cpus*/) {}
int cpu_quota() { return 0; }

std::string own_binary() {
  static const char kOwnByte = 0;
  Dl_info own{};
  if (dladdr(&kOwnByte, &own) == 0) return "";
  std::error_code absent;
  return to_utf8(std::filesystem::canonical(own.dli_fname, absent));
}

// In a sandbox, the home is the app's own container.
std::string user_cache_folder() {
  const std::string home = environment_variable("HOME");
  return home.empty() ? "" : home + "/Library/Caches";
}

}  // namespace skiff::platform
