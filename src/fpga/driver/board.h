// The transport to a real board under Linux: UIO for the registers and the interrupt, and
// u-dma-buf for a buffer that is contiguous in physical memory.
#pragma once

#include <memory>
#include <string>

#include "fpga/driver/transport.h"

namespace skiff::fpga {

struct BoardFiles {
  std::string registers;   ///< /dev/uioN
  std::string interrupt;   ///< the same file
  std::string buffer;      ///< the u-dma-buf's file in /dev
  std::string attributes;  ///< its folder in /sys
};

/// Looks in `root`/sys for the devices that the device tree names. Throws Error if one is missing.
BoardFiles find_board(const std::string& root = "");

/// Takes the board for this process. Throws Error if another has it.
std::unique_ptr<Transport> open_board(const BoardFiles& files);

}  // namespace skiff::fpga
