// Kernels that keep channels apart: depthwise convolution, pooling and resampling.
// Each computes one output row, with channels in the lanes.
#include "cpu/kernels/common.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

/// The output pixels that a depthwise kernel sums at once: enough to hide an FMA's latency, and
/// with a kernel row of 7 weights and one input they fill 16 registers.
constexpr int kStrip = 8;

SKIFF_INLINE void store_strip(Vec (&sums)[kStrip], const Destination& to, float* out,
                              int64_t count) {
  activate(sums, to.activation);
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
    store_strip(sums, to, to.out + x * to.stride + channel, count);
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

/// Any width, stride and dilation, at one load for each product.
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
      store_strip(sums, to, to.out + x * to.stride + channel, row.output_width - x);
    });
  }
}

void depthwise(const DepthwiseRow& row, const Destination& to) {
  static constexpr struct {
    int width;
    int stride;
    void (*run)(const DepthwiseRow&, const Destination&);
  } kSliding[] = {{3, 1, sliding_row<3, 1>}, {3, 2, sliding_row<3, 2>}, {5, 1, sliding_row<5, 1>},
                  {5, 2, sliding_row<5, 2>}, {7, 1, sliding_row<7, 1>}, {7, 2, sliding_row<7, 2>}};
  for (const auto& kernel : kSliding) {
    if (row.dilation != 1) continue;
    if (kernel.width == row.kernel_width && kernel.stride == row.stride) {
      return kernel.run(row, to);
    }
  }
  general_row(row, to);
}

/// kCount vectors of one output pixel, which share the window's loops.
template <bool kMax, int kCount>
SKIFF_INLINE void pool_vectors(const PoolRow& row, const PoolSpan& span, const float* corner,
                               float* out, int64_t lanes) {
  Vec results[kCount];
  SKIFF_UNROLL for (Vec& result : results) result = splat(kMax ? -kInfinity : 0);
  for (int64_t y = 0; y < row.rows.count; ++y, corner += row.row_step) {
    const float* input = corner;
    for (int64_t x = 0; x < span.count; ++x, input += row.column_step) {
      SKIFF_UNROLL for (int v = 0; v < kCount; ++v) {
        const Vec value = load(input + v * kLanes, lanes);
        results[v] = kMax ? max_or_nan(results[v], value) : results[v] + value;
      }
    }
  }
  const bool empty = row.rows.count == 0 || span.count == 0;
  SKIFF_UNROLL for (int v = 0; v < kCount; ++v) {
    const Vec result = kMax ? results[v] : results[v] * (row.rows.scale * span.scale);
    store(out + v * kLanes, empty ? Vec{} : result, lanes);
  }
}

template <bool kMax>
void pool(const PoolRow& row) {
  for (int64_t x = 0; x < row.output_width; ++x) {
    const PoolSpan& span = row.columns[x];
    const float* corner = row.input + span.first * row.pixel_stride;
    float* out = row.out + x * row.out_stride;
    int64_t done = 0;
    for (; done + 4 * kLanes <= row.channels; done += 4 * kLanes) {
      pool_vectors<kMax, 4>(row, span, corner + done, out + done, kLanes);
    }
    for_vectors(row.channels - done, [&](int64_t channel, int64_t lanes) SKIFF_LAMBDA {
      pool_vectors<kMax, 1>(row, span, corner + done + channel, out + done + channel, lanes);
    });
  }
}

/// kCount is the number of taps, or 0 for any.
template <int kCount>
SKIFF_INLINE void blend_pixels(const float* input, const Tap* taps, int64_t count, int64_t pixels,
                               int64_t channels, float* out, int64_t out_stride) {
  if (kCount != 0) count = kCount;
  for (; pixels > 0; --pixels, taps += count, out += out_stride) {
    if (channels == 1) {
      float sum = input[taps[0].offset] * taps[0].weight;
      for (int64_t t = 1; t < count; ++t) sum += input[taps[t].offset] * taps[t].weight;
      *out = sum;
      continue;
    }
    for_vectors(channels, [&](int64_t channel, int64_t lanes) SKIFF_LAMBDA {
      Vec sum = load(input + taps[0].offset + channel, lanes) * taps[0].weight;
      for (int64_t t = 1; t < count; ++t) {
        sum = fma(load(input + taps[t].offset + channel, lanes), splat(taps[t].weight), sum);
      }
      store(out + channel, sum, lanes);
    });
  }
}

void blend(const float* input, const Tap* taps, int64_t count, int64_t pixels, int64_t channels,
           float* out, int64_t out_stride) {
  switch (count) {
    case 1: return blend_pixels<1>(input, taps, count, pixels, channels, out, out_stride);
    case 2: return blend_pixels<2>(input, taps, count, pixels, channels, out, out_stride);
    default: return blend_pixels<0>(input, taps, count, pixels, channels, out, out_stride);
  }
}

}  // namespace

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it misses the consteval
constinit const WindowKernels kWindow{depthwise, pool<true>, pool<false>, blend};

}  // namespace skiff::cpu::SKIFF_ISA
