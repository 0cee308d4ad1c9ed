// What the kernel files of one instruction set share.
#pragma once

#include "cpu/kernels/f32/kernels.h"
#include "cpu/simd/simd.h"

namespace skiff::cpu::SKIFF_ISA {

extern const GemmKernels kGemm;
extern const PoolResizeKernels kPoolResize;
extern const WinogradKernels kWinograd[2];
extern const MapKernels kMap;
extern const RowKernels kRow;
extern const AttentionKernels kAttention;

void depthwise_row(const DepthwiseRow& row, const Destination& to);
/// Does the first columns of a GEMM if enough of A is zero, and returns how many.
int64_t multiply_sparse(const GemmLhs& a, const GemmRhs& b, const Destination& c, int64_t rows,
                        int64_t columns);

/// For a part of the depth, from a row and a column on. The first part adds the bias and the
/// residual, the others add to the output, and the last one activates.
SKIFF_INLINE Destination destination_of_part(Destination c, int64_t row, int64_t column,
                                             bool is_first, bool is_last) {
  if (!is_first) c = {c.out, c.stride, nullptr, c.out, c.stride, c.activation};
  if (!is_last) c.activation.kind = Activation::kNone;
  c.out += row * c.stride + column;
  if (c.bias != nullptr) c.bias += column;
  if (c.residual != nullptr) c.residual += row * c.residual_stride + column;
  return c;
}

SKIFF_INLINE Vec hard_sigmoid(Vec x, const Activation& a) {
  return clamp(fma(x, splat(a.scale), splat(a.offset)), splat(a.low), splat(a.high));
}

/// One branch for a whole tile, so no kernel is instantiated for each activation.
template <int kCount>
SKIFF_INLINE void activate(Vec (&sums)[kCount], const Activation& a) {
  if (a.kind == Activation::kClamp) {
    SKIFF_UNROLL for (Vec& x : sums) x = clamp(x, splat(a.low), splat(a.high));
  } else if (a.kind == Activation::kHardSwish) {
    SKIFF_UNROLL for (Vec& x : sums) x *= hard_sigmoid(x, a);
  }
}

/// NaN where either is NaN.
SKIFF_INLINE Vec max_or_nan(Vec a, Vec b) { return b != b ? b : max(a, b); }
SKIFF_INLINE Vec min_or_nan(Vec a, Vec b) { return b != b ? b : min(a, b); }

}  // namespace skiff::cpu::SKIFF_ISA
