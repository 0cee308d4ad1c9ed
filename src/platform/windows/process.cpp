#include "platform/process.h"

#include "platform/windows/win32.h"
// This one needs the others first.
#include <psapi.h>

namespace skiff::platform {
namespace {

/// A CPU's number is its bit in the mask of its group, plus this for each group before that.
constexpr int kCpusInGroup = 64;

}  // namespace

int process_id() { return static_cast<int>(GetCurrentProcessId()); }

// Each C runtime in a process keeps a copy of its own, which another's changes do not reach.
std::string environment_variable(const char* name) {
  const std::wstring wide = to_wide(name);
  return from_wide(text_from([&](wchar_t* text, DWORD size) {
    return GetEnvironmentVariableW(wide.c_str(), text, size);
  }));
}

int64_t peak_resident_bytes() {
  PROCESS_MEMORY_COUNTERS counters{};
  GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return static_cast<int64_t>(counters.PeakWorkingSetSize);
}

bool stderr_is_terminal() {
  DWORD mode = 0;
  return GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode) != 0;
}

std::vector<int> allowed_cpus() {
  std::vector<int> cpus;
  GROUP_AFFINITY allowed{};
  if (!GetThreadGroupAffinity(GetCurrentThread(), &allowed)) return cpus;
  for (int cpu = 0; cpu < kCpusInGroup; ++cpu) {
    if ((allowed.Mask >> cpu & 1) != 0) cpus.push_back(allowed.Group * kCpusInGroup + cpu);
  }
  return cpus;
}

void keep_thread_to(const std::vector<int>& cpus) {
  GROUP_AFFINITY chosen{};
  for (const int cpu : cpus) {
    chosen.Mask |= KAFFINITY{1} << cpu % kCpusInGroup;
    chosen.Group = static_cast<WORD>(cpu / kCpusInGroup);
  }
  SetThreadGroupAffinity(GetCurrentThread(), &chosen, nullptr);
}

int cpu_quota() {
  constexpr DWORD kCapped =
      JOB_OBJECT_CPU_RATE_CONTROL_ENABLE | JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP;
  constexpr DWORD kWholeMachine = 10'000;
  JOBOBJECT_CPU_RATE_CONTROL_INFORMATION rate{};
  QueryInformationJobObject(nullptr, JobObjectCpuRateControlInformation, &rate, sizeof rate,
                            nullptr);
  if ((rate.ControlFlags & kCapped) != kCapped) return 0;
  const DWORD cpus = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
  return static_cast<int>((rate.CpuRate * cpus + kWholeMachine - 1) / kWholeMachine);
}

}  // namespace skiff::platform
