#include "platform/process.h"

#include <unistd.h>

#include <cstdlib>

namespace skiff::platform {

int process_id() { return getpid(); }

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool stderr_is_terminal() { return isatty(STDERR_FILENO) != 0; }

}  // namespace skiff::platform
