#include "platform/standard_output.h"

#include <unistd.h>

#include "skiff/error.h"

namespace skiff::platform {

void use_utf8_streams() {}

std::FILE* claim_standard_output() {
  std::FILE* claimed = fdopen(dup(STDOUT_FILENO), "w");
  if (claimed == nullptr || dup2(STDERR_FILENO, STDOUT_FILENO) < 0) {
    throw Error("cannot claim the standard output");
  }
  return claimed;
}

}  // namespace skiff::platform
