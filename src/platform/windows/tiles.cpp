// AMX has not been tried on Windows, and so is not used there.
#include "platform/tiles.h"

namespace skiff::platform {

bool request_tile_registers() { return false; }

}  // namespace skiff::platform
