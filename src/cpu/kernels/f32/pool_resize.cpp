// Pooling and resizing, one output row at a time, with channels in the lanes.
#include "cpu/kernels/f32/common.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

/// kCount vectors of one output pixel, which share the window's loops.
template <bool kMax, int kCount>
SKIFF_INLINE void pool_vectors(const PoolRow<float>& row, const PoolSpan& span, const float* corner,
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
void pool(const PoolRow<float>& row, const Patch& patch) {
  for (int64_t x = 0; x < patch.rows; ++x) {
    const PoolSpan& span = row.columns[x];
    const float* corner = row.input + span.first * row.pixel_stride;
    float* out = patch.out + x * patch.stride;
    int64_t done = 0;
    for (; done + 4 * kLanes <= patch.columns; done += 4 * kLanes) {
      pool_vectors<kMax, 4>(row, span, corner + done, out + done, kLanes);
    }
    for_vectors(patch.columns - done, [&](int64_t channel, int64_t lanes) SKIFF_LAMBDA {
      pool_vectors<kMax, 1>(row, span, corner + done + channel, out + done + channel, lanes);
    });
  }
}

/// kCount is the number of taps, or 0 for any.
template <int kCount>
SKIFF_INLINE void blend_pixels(const float* input, const Tap* taps, int64_t count, Patch patch) {
  if (kCount != 0) count = kCount;
  for (; patch.rows > 0; --patch.rows, taps += count, patch.out += patch.stride) {
    if (patch.columns == 1) {
      float sum = input[taps[0].offset] * taps[0].weight;
      for (int64_t t = 1; t < count; ++t) sum += input[taps[t].offset] * taps[t].weight;
      *patch.out = sum;
      continue;
    }
    for_vectors(patch.columns, [&](int64_t channel, int64_t lanes) SKIFF_LAMBDA {
      Vec sum = load(input + taps[0].offset + channel, lanes) * taps[0].weight;
      for (int64_t t = 1; t < count; ++t) {
        sum = fma(load(input + taps[t].offset + channel, lanes), splat(taps[t].weight), sum);
      }
      store(patch.out + channel, sum, lanes);
    });
  }
}

void blend(const float* input, const Tap* taps, int64_t count, const Patch& patch) {
  assert(count > 0);
  switch (count) {
    case 1: return blend_pixels<1>(input, taps, count, patch);
    case 2: return blend_pixels<2>(input, taps, count, patch);
    default: return blend_pixels<0>(input, taps, count, patch);
  }
}

}  // namespace

constinit const PoolResizeKernels kPoolResize{pool<true>, pool<false>, blend};

}  // namespace skiff::cpu::SKIFF_ISA
