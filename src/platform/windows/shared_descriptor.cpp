#include "platform/shared_descriptor.h"

namespace skiff::platform {

// No driver for Windows takes a descriptor.
int duplicate_descriptor(int /*descriptor*/) { return -1; }
void close_descriptor(int /*descriptor*/) {}

}  // namespace skiff::platform
