#include "skiff/threads.h"

#include "cpu/cpu_info.h"

namespace skiff {

int thread_count(const Options& options) {
  return options.threads > 0 ? options.threads : cpu::find_cores().count;
}

}  // namespace skiff
