// What Linux and Android tell a process about itself, beyond POSIX.
#include "platform/process.h"

#include <dlfcn.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include <array>
#include <fstream>

#include "platform/file.h"
#include "platform/library.h"
#include "platform/path.h"

namespace skiff::platform {
namespace {

/// One cpu_set_t holds only 32 on 32-bit Android, and the kernel refuses a set that is too short.
constexpr int kMostCpus = 1024;
using CpuSet = std::array<cpu_set_t, kMostCpus / CPU_SETSIZE>;

}  // namespace

int64_t peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return int64_t{usage.ru_maxrss} * 1024;
}

std::vector<int> allowed_cpus() {
  std::vector<int> cpus;
  CpuSet allowed{};
  if (sched_getaffinity(0, sizeof allowed, allowed.data()) != 0) return cpus;
  for (int cpu = 0; cpu < kMostCpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof allowed, allowed.data())) cpus.push_back(cpu);
  }
  return cpus;
}

void keep_thread_to(const std::vector<int>& cpus) {
  CpuSet set{};
  for (const int cpu : cpus) CPU_SET_S(cpu, sizeof set, set.data());
  sched_setaffinity(0, sizeof set, set.data());
}

int cpu_quota() {
  std::ifstream file("/sys/fs/cgroup/cpu.max");
  file.imbue(std::locale::classic());
  int64_t quota = 0;  // "max" where there is no bound
  int64_t period = 0;
  return file >> quota >> period && period > 0 ? static_cast<int>((quota + period - 1) / period)
                                               : 0;
}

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

std::string user_cache_folder() {
  if (std::string chosen = environment_variable("XDG_CACHE_HOME"); !chosen.empty()) return chosen;
  const std::string home = environment_variable("HOME");
  return home.empty() ? "" : home + "/.cache";
}

}  // namespace skiff::platform
