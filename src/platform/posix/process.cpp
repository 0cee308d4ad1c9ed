#include "platform/process.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

namespace skiff::platform {

int process_id() { return getpid(); }

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

int64_t peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return int64_t{usage.ru_maxrss} * 1024;
}

bool stderr_is_terminal() { return isatty(STDERR_FILENO) != 0; }

std::vector<int> allowed_cpus() {
  std::vector<int> cpus;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  return cpus;
}

void keep_thread_to(const std::vector<int>& cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  sched_setaffinity(0, sizeof set, &set);
}

int cpu_quota() {
  std::ifstream file("/sys/fs/cgroup/cpu.max");
  file.imbue(std::locale::classic());
  int64_t quota = 0;  // "max" where there is no bound
  int64_t period = 0;
  return file >> quota >> period && period > 0 ? static_cast<int>((quota + period - 1) / period)
                                               : 0;
}

}  // namespace skiff::platform
