// What the int8 kernels of one instruction set share.
#pragma once

#include "cpu/kernels/int8/kernels.h"
#include "cpu/simd/int8.h"

namespace skiff::cpu::SKIFF_ISA {

extern const Int8GemmKernels kQuadGemm;
extern const Int8GemmKernels kPairGemm;
extern const Int8SparseKernels kSparseGemm;
extern const Int8WinogradKernels kInt8Winograd[2];
extern const RequantizeKernels kRequantize;
extern const Int8DepthwiseKernels kDepthwise;
extern const Int8PoolResizeKernels kInt8PoolResize;
extern const Int8ElementwiseKernels kInt8Elementwise;

void pack_lhs_bytes(const PixelRun& pixels, std::byte* out, int64_t stride);
void pack_lhs_words(const PixelRun& pixels, std::byte* out, int64_t stride);
void interleave_planes(const int8_t* planes, int64_t stride, int64_t count, int64_t length,
                       int8_t* out);

/// For the vector that starts at `column`, of so many `columns` in all.
SKIFF_INLINE Bits load_start(const SumStarts& starts, int64_t column, int64_t columns) {
  Bits start = starts.corrections != nullptr ? load_as<Bits>(starts.corrections + column) : Bits{};
  if (starts.bias == nullptr) return start;
  const auto* bias = reinterpret_cast<const int8_t*>(starts.bias + column);
  return start + as<Bits>(load(bias, 4 * (columns - column)));
}

}  // namespace skiff::cpu::SKIFF_ISA
