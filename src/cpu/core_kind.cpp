#include "cpu/core_kind.h"

#include <cpuinfo.h>

namespace skiff::cpu {
namespace {

bool loads_in_halves(cpuinfo_uarch uarch) {
  return uarch == cpuinfo_uarch_cortex_a35 || uarch == cpuinfo_uarch_cortex_a53 ||
         uarch == cpuinfo_uarch_cortex_a55r0 || uarch == cpuinfo_uarch_cortex_a55;
}

}  // namespace

bool is_on_in_order_core() {
  // On a chip with several kinds of core, asking is a system call.
  constexpr unsigned kCallsForEachQuestion = 16;
  thread_local unsigned calls = 0;
  thread_local bool answer = false;
  if (calls++ % kCallsForEachQuestion == 0 && cpuinfo_initialize()) {
    const cpuinfo_uarch_info* kind = cpuinfo_get_uarch(cpuinfo_get_current_uarch_index());
    answer = kind != nullptr && loads_in_halves(kind->uarch);
  }
  return answer;
}

}  // namespace skiff::cpu
