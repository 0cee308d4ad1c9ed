// Depthwise convolution, one output row at a time, with channels in the lanes.
#include "cpu/kernels/f32/common.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

/// The output pixels that a depthwise kernel sums at once: enough to hide an FMA's latency, and
/// with a kernel row of 7 weights and one input they fill 16 registers.
constexpr int kStrip = 8;

SKIFF_INLINE void store_strip(Vec (&sums)[kStrip], const Destination& to, int64_t x,
                              int64_t channel, int64_t count) {
  activate(sums, to, channel);
  float* out = to.out + x * to.stride + channel;
  SKIFF_UNROLL for (int i = 0; i < kStrip; ++i, out += to.stride) {
    if (i < count) store(out, sums[i]);
  }
}

/// Slides along each kernel row, so that an input is loaded once for all the outputs that use it.
/// At an edge, `inside` has a bit for each input column that exists: padding is skipped, not read.
template <int kWidth, int kStride, bool kEdge>
void sliding_strip(const DepthwiseRow& row, const Destination& to, int64_t x, uint32_t inside) {
  constexpr int kColumns = (kStrip - 1) * kStride + kWidth;
  const int64_t count = kEdge ? row.output_width - x : kStrip;
  const int64_t pixel_stride = row.pixel_stride;
  const int64_t start = (x * kStride - row.pad) * pixel_stride;
  const float* weights = row.weights;

  for_overlapping_vectors(row.channels, [&](int64_t channel) SKIFF_LAMBDA {
    Vec sums[kStrip];
    const Vec bias = to.bias != nullptr ? load(to.bias + channel) : Vec{};
    SKIFF_UNROLL for (Vec& sum : sums) sum = bias;

    for (int64_t y = 0; y < row.kernel_height; ++y, weights += kWidth * kLanes) {
      if (row.rows[y] == nullptr) continue;
      Vec taps[kWidth];
      SKIFF_UNROLL for (int t = 0; t < kWidth; ++t) taps[t] = load(weights + t * kLanes);
      const float* input = row.rows[y] + start + channel;
      SKIFF_UNROLL for (int column = 0; column < kColumns; ++column) {
        if (!kEdge || (inside >> column & 1) != 0) {
          const Vec value = in_register(load(input));
          SKIFF_UNROLL for (int i = 0; i < kStrip; ++i) {
            const int t = column - i * kStride;
            if (t >= 0 && t < kWidth) sums[i] = fma(value, taps[t], sums[i]);
          }
        }
        input = opaque(input + pixel_stride);
      }
    }
    store_strip(sums, to, x, channel, count);
  });
}

template <int kWidth, int kStride>
void sliding_row(const DepthwiseRow& row, const Destination& to) {
  constexpr int kColumns = (kStrip - 1) * kStride + kWidth;
  const auto columns_below = [](int64_t end) { return end <= 0 ? 0 : (1U << lesser(end, 31)) - 1; };
  for (int64_t x = 0; x < row.output_width; x += kStrip) {
    const int64_t first = x * kStride - row.pad;
    if (first >= 0 && first + kColumns <= row.input_width && x + kStrip <= row.output_width) {
      sliding_strip<kWidth, kStride, false>(row, to, x, 0);
    } else {
      const uint32_t inside = columns_below(row.input_width - first) & ~columns_below(-first);
      sliding_strip<kWidth, kStride, true>(row, to, x, inside);
    }
  }
}

/// Any width, stride and dilation, at one load for each FMA.
void general_row(const DepthwiseRow& row, const Destination& to) {
  for (int64_t x = 0; x < row.output_width; x += kStrip) {
    const float* weights = row.weights;
    for_overlapping_vectors(row.channels, [&](int64_t channel) SKIFF_LAMBDA {
      Vec sums[kStrip];
      SKIFF_UNROLL for (Vec& sum : sums) sum = to.bias != nullptr ? load(to.bias + channel) : Vec{};
      for (int64_t y = 0; y < row.kernel_height; ++y, weights += row.kernel_width * kLanes) {
        for (int64_t t = 0; row.rows[y] != nullptr && t < row.kernel_width; ++t) {
          const Vec tap = load(weights + t * kLanes);
          int64_t column = x * row.stride - row.pad + t * row.dilation;
          SKIFF_UNROLL for (int i = 0; i < kStrip; ++i, column += row.stride) {
            if (column < 0 || column >= row.input_width) continue;
            sums[i] = fma(load(row.rows[y] + column * row.pixel_stride + channel), tap, sums[i]);
          }
        }
      }
      store_strip(sums, to, x, channel, row.output_width - x);
    });
  }
}

}  // namespace

void depthwise_row(const DepthwiseRow& row, const Destination& to) {
  assert(row.channels >= kLanes && to.residual == nullptr);
  static constexpr struct {
    int width;
    int stride;
    void (*run)(const DepthwiseRow&, const Destination&);
  } kSliding[] = {{1, 1, sliding_row<1, 1>}, {3, 1, sliding_row<3, 1>}, {3, 2, sliding_row<3, 2>},
                  {5, 1, sliding_row<5, 1>}, {5, 2, sliding_row<5, 2>}, {7, 1, sliding_row<7, 1>},
                  {7, 2, sliding_row<7, 2>}};
  for (const auto& kernel : kSliding) {
    if (row.dilation != 1) continue;
    if (kernel.width == row.kernel_width && kernel.stride == row.stride) {
      return kernel.run(row, to);
    }
  }
  general_row(row, to);
}

}  // namespace skiff::cpu::SKIFF_ISA
