// The GEMMs that are too thin for a tile: those with one row, and those with a column or two.
#include "cpu/kernels/f32/common.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

/// One row reads each weight once, mostly from memory. A Zen 3 reads four streams a third faster
/// than one.
constexpr int kStreams = 4;

template <int kVectors = kWidestTile>
void multiply_streams(const float* a, const GemmRhs& b, const Destination& c, int64_t columns) {
  constexpr int kWidth = kVectors * kLanes;
  if constexpr (kVectors > 1) {
    if (b.width < kWidth) return multiply_streams<kVectors - 1>(a, b, c, columns);
  }
  const auto panel_stride = Index(kWidth * b.depth);
  for (int64_t column = 0; column < columns; column += kStreams * kWidth) {
    Vec sums[kStreams * kVectors] = {};
    const float* weights = b.data + column * b.depth;
    for (Index k = 0; k < b.depth; ++k, weights += kWidth) {
      SKIFF_UNROLL for (int i = 0; i < kStreams * kVectors; ++i) {
        const float* panel = weights + i / kVectors * panel_stride;
        sums[i] = fma(splat(a[k]), load(panel + i % kVectors * kLanes), sums[i]);
      }
    }
    SKIFF_UNROLL for (int i = 0; i < kStreams * kVectors; ++i) {
      const int64_t at = column + i * kLanes;
      if (c.residual != nullptr) sums[i] += load(c.residual + at);
      store(c.out + at, sums[i]);
    }
  }
}

}  // namespace

int64_t multiply_one_row(const GemmLhs& a, const GemmRhs& b, const Destination& c,
                         int64_t columns) {
  if (a.table != nullptr) return 0;
  columns -= columns % (kStreams * b.width);
  multiply_streams(a.data, b, c, columns);
  for (int64_t column = 0; column < columns; column += kLanes) {
    Vec x[] = {load(c.out + column)};
    if (c.bias != nullptr) x[0] += load(c.bias + column);
    activate(x, c, column);
    store(c.out + column, x[0]);
  }
  return columns;
}

void multiply_dots(const GemmLhs& a, const GemmRhs& b, const Destination& c, int64_t rows,
                   int64_t columns) {
  constexpr int kRows = kLanes < 8 ? kLanes : 8;
  for (int64_t row = 0; row < rows; row += kRows) {
    const int64_t count = lesser(kRows, rows - row);
    for (int64_t column = 0; column < columns; ++column) {
      Vec sums[kRows] = {};
      const float* weights = b.data + column * b.depth;
      for (int64_t tap = 0; tap < a.taps; ++tap, weights += a.depth) {
        const float* runs[kRows];
        SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
          if (r >= count) {
            runs[r] = runs[0];
          } else if (a.table != nullptr) {
            runs[r] = a.table[tap * a.stride + row + r];
          } else {
            runs[r] = r == 0 ? a.data + row * a.stride : runs[r - 1] + a.stride;
          }
        }
        for_vectors(a.depth, [&](int64_t k, int64_t lanes) SKIFF_LAMBDA {
          const Vec w = load(weights + k, lanes);
          SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
            sums[r] = fma(load(runs[r] + k, lanes), w, sums[r]);
          }
        });
      }
      Vec totals[1] = {sum_each(sums) + (c.bias != nullptr ? c.bias[column] : 0)};
      if (c.residual != nullptr) {
        float residual[kLanes] = {};
        for (int r = 0; r < count; ++r) {
          residual[r] = c.residual[(row + r) * c.residual_stride + column];
        }
        totals[0] += load(residual);
      }
      Destination own{.activation = c.activation};  // here the lanes are rows, of one slope
      if (c.slopes != nullptr) own.activation.scale = c.slopes[column];
      activate(totals, own, 0);
      float* out = c.out + row * c.stride + column;
      SKIFF_UNROLL for (int r = 0; r < kRows; ++r, out += c.stride) {
        if (r < count) *out = totals[0][r];
      }
    }
  }
}

}  // namespace skiff::cpu::SKIFF_ISA
