// The GEMM with operands of 16 bits: bf16 on x86, fp16 on Arm. Tensors stay in floats, so it takes
// the float GEMM's arguments, and only its packed weights differ.
#pragma once

#include "cpu/kernels/kernels.h"

namespace skiff::cpu {

struct HalfKernels {
  /// As Options::precision spells it.
  const char* precision;
  /// The columns in a vector of weights.
  int lanes;
  GemmKernels gemm;
  /// The room that one column of a panel takes, in floats. This is Panels::depth.
  int64_t (*column_floats)(int64_t depth);
  /// From a panel of floats, [depth][width].
  void (*pack)(const float* panel, int64_t depth, int64_t width, float* out);
};

}  // namespace skiff::cpu
