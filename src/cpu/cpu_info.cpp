#include "cpu/cpu_info.h"

#include <cpuinfo.h>

#include <algorithm>
#include <set>
#include <span>

#include "platform/process.h"

namespace skiff::cpu {
namespace {

/// The efficiency cores of Arm's and Apple's chips, which have under half of their neighbours'
/// speed.
bool is_little(const cpuinfo_core& core) {
  switch (core.uarch) {
    case cpuinfo_uarch_cortex_a7:
    case cpuinfo_uarch_cortex_a35:
    case cpuinfo_uarch_cortex_a53:
    case cpuinfo_uarch_cortex_a55r0:
    case cpuinfo_uarch_cortex_a55:
#if SKIFF_CPUINFO_IS_RECENT
    case cpuinfo_uarch_cortex_a510:
    case cpuinfo_uarch_cortex_a520:
    case cpuinfo_uarch_blizzard:
#endif
    case cpuinfo_uarch_thunder:
    case cpuinfo_uarch_icestorm: return true;
    default: return false;
  }
}

/// Roughly its vector multipliers times its usual clock. The figures are estimates: what they get
/// wrong, threads make up for by taking each other's tasks.
int speed_of(const cpuinfo_core& core) {
  if (is_little(core)) return 1;
  switch (core.uarch) {
    case cpuinfo_uarch_cortex_a57:
    case cpuinfo_uarch_cortex_a72:
    case cpuinfo_uarch_cortex_a73:
    case cpuinfo_uarch_cortex_a75: return 2;
#if SKIFF_CPUINFO_IS_RECENT
    case cpuinfo_uarch_cortex_x2:
    case cpuinfo_uarch_cortex_x3:
    case cpuinfo_uarch_cortex_x4:
#endif
    case cpuinfo_uarch_cortex_x1: return 5;
    default: return 3;
  }
}

/// The system's number for one of cpuinfo's processors.
int system_number(uint32_t index) {
#ifdef __linux__
  return cpuinfo_get_processor(index)->linux_id;
#elif defined(_WIN32)
  const cpuinfo_processor& processor = *cpuinfo_get_processor(index);
  return processor.windows_group_id * 64 + processor.windows_processor_id;
#else
  return static_cast<int>(index);
#endif
}

#if defined(__x86_64__)
constexpr uint64_t kFlushBits = 0x8040;  // flush-to-zero and denormals-are-zero in MXCSR
uint64_t float_control() { return __builtin_ia32_stmxcsr(); }
void set_float_control(uint64_t bits) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(bits)); }
#else
// Arm's cores take subnormals at full speed, and RISC-V has no such mode.
constexpr uint64_t kFlushBits = 0;
uint64_t float_control() { return 0; }
void set_float_control(uint64_t /*bits*/) {}
#endif

}  // namespace

Cores find_cores() {
  const std::vector<int> allowed = platform::allowed_cpus();
  std::set<const cpuinfo_core*> big;
  std::set<const cpuinfo_core*> little;
  std::set<int> speeds;
  Cores cores;
  for (uint32_t index = 0; cpuinfo_initialize() && index < cpuinfo_get_processors_count();
       ++index) {
    const int cpu = system_number(index);
    if (!allowed.empty() && !std::binary_search(allowed.begin(), allowed.end(), cpu)) continue;
    const cpuinfo_core* core = cpuinfo_get_processor(index)->core;
    (is_little(*core) ? little : big).insert(core);
    speeds.insert(speed_of(*core));
    if (!is_little(*core)) cores.fast.push_back(cpu);
  }
  cores.are_unlike = speeds.size() > 1;
  if (little.empty()) cores.fast.clear();
  const size_t count = !big.empty() ? big.size() : !little.empty() ? little.size() : allowed.size();
  cores.count = std::max(static_cast<int>(count), 1);
  if (const int quota = platform::cpu_quota(); quota > 0)
    cores.count = std::min(cores.count, quota);
  return cores;
}

int current_core_speed() {
  const cpuinfo_core* core = cpuinfo_get_current_core();  // null but on Linux and Android
  return core != nullptr ? speed_of(*core) : 1;
}

CacheSizes CacheSizes::bounded(int64_t l1, int64_t l2) {
  const auto bound = [](int64_t size, int64_t usual) {
    return size < usual / 8 || size > usual * 16 ? usual : std::clamp(size, usual / 2, usual * 2);
  };
  return {bound(l1, CacheSizes{}.l1), bound(l2, CacheSizes{}.l2)};
}

CacheSizes find_cache_sizes() {
  if (!cpuinfo_initialize()) return {};
  const std::span cores(cpuinfo_get_cores(), cpuinfo_get_cores_count());
  const auto big = std::find_if_not(cores.begin(), cores.end(), is_little);
  const cpuinfo_core& core = big != cores.end() ? *big : cores.front();
  const auto share = [&](const cpuinfo_cache* cache) -> int64_t {
    if (cache == nullptr) return 0;
    return cache->size / std::max(cache->processor_count / std::max(core.processor_count, 1U), 1U);
  };
  const auto& caches = cpuinfo_get_processor(core.processor_start)->cache;
  return CacheSizes::bounded(share(caches.l1d), share(caches.l2));
}

std::string processor_name() {
  const std::string name = cpuinfo_initialize() ? cpuinfo_get_package(0)->name : "";
  return name.empty() ? "host processor" : name;
}

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__ARM_ARCH) && __ARM_ARCH >= 7
  asm volatile("yield");
#endif
}

FlushSubnormals::FlushSubnormals(bool enabled) : enabled_(enabled) {
  if (!enabled_) return;
  saved_ = float_control();
  set_float_control(saved_ | kFlushBits);
}

FlushSubnormals::~FlushSubnormals() {
  if (enabled_) set_float_control(saved_);
}

}  // namespace skiff::cpu
