// No Mac has the AMX of x86.
#include "platform/tiles.h"

namespace skiff::platform {

bool request_tile_registers() { return false; }

}  // namespace skiff::platform
