// The parts of the Map interpreter that are the same for all instruction sets: rare functions, and
// conversions.
#pragma once

#include "cpu/kernels/f32/kernels.h"
#include "ir/expr.h"

namespace skiff::cpu {

/// For a function of floats that has no Opcode; else null.
MapKernel find_scalar_kernel(Fn fn);

/// Conversions of `count` elements, by the rules of base/convert.h. `stride` counts elements.
void read_floats(DType dtype, const void* from, int64_t stride, int64_t count, float* to);
void write_floats(const float* from, int64_t count, DType dtype, void* to, int64_t stride);

}  // namespace skiff::cpu
