// The format's checksum. Unlike base/hash.h, it can never change.
#pragma once

#include <cstdint>

#include "base/file.h"

namespace skiff::native {

/// XXH64 with seed 0, whose four independent lanes keep up with memory.
uint64_t checksum(Bytes bytes);

}  // namespace skiff::native
