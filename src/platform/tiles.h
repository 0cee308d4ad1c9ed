// The system's leave to use the tile registers of x86's AMX.
#pragma once

namespace skiff::platform {

/// For a CPU that has them. If this returns true, every thread of the process may use them.
bool request_tile_registers();

}  // namespace skiff::platform
