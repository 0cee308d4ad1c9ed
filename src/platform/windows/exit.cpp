#include "platform/exit.h"

#include <cstdlib>

namespace skiff::platform {

// A driver is a DLL, whose objects go only after the program's, and after every other thread.
void call_before_exit(void (*action)()) {
  [[maybe_unused]] static const int kRegistered = std::atexit(action);
}

}  // namespace skiff::platform
