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

/// In vectors.
inline constexpr int kWidestTile = sizeof(kTileRows) / sizeof(int);
/// For so few columns that a panel would be mostly padding: the lanes go along the depth.
void multiply_dots(const GemmLhs& a, const GemmRhs& b, const Destination& c, int64_t rows,
                   int64_t columns);
/// Does the first columns of a GEMM with one row, and returns how many.
int64_t multiply_one_row(const GemmLhs& a, const GemmRhs& b, const Destination& c, int64_t columns);
/// Does the first columns of a GEMM if enough of A is zero, and returns how many.
int64_t multiply_sparse(const GemmLhs& a, const GemmRhs& b, const Destination& c, int64_t rows,
                        int64_t columns);

/// For a part of the depth, from a row and a column on. The first part adds the bias and the
/// residual, the others add to the output, and the last one activates.
SKIFF_INLINE Destination destination_of_part(Destination c, int64_t row, int64_t column,
                                             bool is_first, bool is_last) {
  if (!is_first) c = {c.out, c.stride, nullptr, c.out, c.stride, c.activation, c.slopes};
  if (!is_last) c.activation.kind = Activation::kNone;
  c.out += row * c.stride + column;
  if (c.bias != nullptr) c.bias += column;
  if (c.slopes != nullptr) c.slopes += column;
  if (c.residual != nullptr) c.residual += row * c.residual_stride + column;
  return c;
}

SKIFF_INLINE Vec hard_sigmoid(Vec x, const Activation& a) {
  return clamp(fma(x, splat(a.scale), splat(a.offset)), splat(a.low), splat(a.high));
}

SKIFF_INLINE Vec leaky(Vec x, Vec slope) { return x < 0 ? x * slope : x; }

/// One branch for a whole tile, so no kernel is instantiated for each activation. The tile's rows
/// are kVectors wide. They start at `column`, and their last vector has `last_lanes`.
template <int kVectors = 1, int kCount>
SKIFF_INLINE void activate(Vec (&sums)[kCount], const Destination& c, int64_t column,
                           int64_t last_lanes = kLanes) {
  const Activation& a = c.activation;
  if (a.kind == Activation::kClamp) {
    SKIFF_UNROLL for (Vec& x : sums) x = max(x, splat(a.low));
    if (a.high == kInfinity) return;
    SKIFF_UNROLL for (Vec& x : sums) x = min(x, splat(a.high));
  } else if (a.kind == Activation::kHardSwish) {
    SKIFF_UNROLL for (Vec& x : sums) x *= hard_sigmoid(x, a);
  } else if (a.kind == Activation::kLeaky) {
    SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vec slope = c.slopes == nullptr ? splat(a.scale)
                                            : load(c.slopes + column + v * kLanes,
                                                   v + 1 < kVectors ? kLanes : last_lanes);
      SKIFF_UNROLL for (int i = v; i < kCount; i += kVectors) sums[i] = leaky(sums[i], slope);
    }
  }
}

/// NaN where either is NaN.
SKIFF_INLINE Vec max_or_nan(Vec a, Vec b) { return b != b ? b : max(a, b); }
SKIFF_INLINE Vec min_or_nan(Vec a, Vec b) { return b != b ? b : min(a, b); }

}  // namespace skiff::cpu::SKIFF_ISA
