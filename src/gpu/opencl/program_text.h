// The OpenCL C that is handed to the driver's compiler.
#pragma once

#include "gpu/driver.h"

namespace skiff::gpu::opencl {

/// One program with a kernel for each source.
std::string program_text(std::span<const ProgramSource* const> sources);
/// The name of the kernel of the source at `index`.
std::string kernel_name(size_t index);

/// Changes with the text of any kernel file.
uint64_t hash_kernel_files(uint64_t seed);

}  // namespace skiff::gpu::opencl
