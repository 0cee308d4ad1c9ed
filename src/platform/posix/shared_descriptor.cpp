#include "platform/shared_descriptor.h"

#include <fcntl.h>
#include <unistd.h>

namespace skiff::platform {

int duplicate_descriptor(int descriptor) { return fcntl(descriptor, F_DUPFD_CLOEXEC, 0); }
void close_descriptor(int descriptor) { ::close(descriptor); }

}  // namespace skiff::platform
