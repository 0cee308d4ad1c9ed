// Linux traps AMX until a process asks for it, because the tiles add 8 KB to each signal's frame.
// It refuses before version 5.16, and where a thread's signal stack is too small for that frame.
#include "platform/tiles.h"

#include <sys/syscall.h>
#include <unistd.h>

namespace skiff::platform {

bool request_tile_registers() {
#ifdef SYS_arch_prctl
  constexpr long kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM, which older headers lack
  constexpr long kTileData = 18;               // its number among the states that XSAVE holds
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

}  // namespace skiff::platform
