// Memory that a back end is to read where another device leaves it.
#pragma once

#include <cstddef>

namespace skiff {

struct ForeignMemory {
  void* hardware_buffer = nullptr;  ///< Android's; null for a dma-buf
  int dma_buf = -1;
  size_t bytes = 0;
};

}  // namespace skiff
