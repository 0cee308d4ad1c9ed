#include "platform/exit.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

namespace skiff::platform {
namespace {

bool is_main_thread() {
#ifdef __APPLE__
  return pthread_main_np() != 0;
#else
  return syscall(SYS_gettid) == getpid();
#endif
}

struct CallAtThreadEnd {
  void (*action)();
  ~CallAtThreadEnd() { action(); }
};

}  // namespace

void call_before_exit(void (*action)()) {
  [[maybe_unused]] static const int kRegistered = std::atexit(action);
  if (!is_main_thread()) return;
  // exit() destroys its own thread's objects before any that are static.
  [[maybe_unused]] thread_local const CallAtThreadEnd kFirstOfAll{action};
}

}  // namespace skiff::platform
