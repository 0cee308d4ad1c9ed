// A kernel's prelude in OpenCL C.
#pragma once

#include <memory>

#include "gpu/prelude_writer.h"

namespace skiff::gpu::opencl {

std::unique_ptr<PreludeWriter> make_prelude_writer();

}  // namespace skiff::gpu::opencl
