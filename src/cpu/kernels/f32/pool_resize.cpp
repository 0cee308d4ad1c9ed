// Pooling and resizing, one output row at a time, with channels in the lanes.
#include "base/components.h"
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

/// A whole window of kSide x kSide, with no loops but that over the channels.
template <bool kMax, int kSide>
SKIFF_INLINE void pool_square(const PoolRow<float>& row, float scale, const float* corner,
                              float* out, int64_t channels) {
  const auto combine = [](Vec a, Vec b) SKIFF_LAMBDA { return kMax ? max_or_nan(a, b) : a + b; };
  for_overlapping_vectors(channels, [&](int64_t channel) SKIFF_LAMBDA {
    Vec result{};
    SKIFF_UNROLL for (int y = 0; y < kSide; ++y) {
      const float* input = corner + y * row.row_step + channel;
      Vec line = load(input);
      SKIFF_UNROLL for (int x = 1; x < kSide; ++x) line =
          combine(line, load(input + x * row.column_step));
      result = y == 0 ? line : combine(result, line);
    }
    store(out + channel, kMax ? result : result * scale);
  });
}

template <bool kMax>
void pool(const PoolRow<float>& given_row, const Patch& given_patch) {
  // Copies, which the stores cannot alias.
  const PoolRow<float> row = given_row;
  const Patch patch = given_patch;
  for (int64_t x = 0; x < patch.rows; ++x) {
    const PoolSpan& span = row.columns[x];
    const float* corner = row.input + span.first * row.pixel_stride;
    float* out = patch.out + x * patch.stride;
    const int64_t side = span.count == row.rows.count && patch.columns >= kLanes ? span.count : 0;
    if (side == 2 || side == 3) {
      const float scale = row.rows.scale * span.scale;
      side == 2 ? pool_square<kMax, 2>(row, scale, corner, out, patch.columns)
                : pool_square<kMax, 3>(row, scale, corner, out, patch.columns);
      continue;
    }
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
  for (; patch.columns == 1 && patch.rows > 0;
       --patch.rows, taps += count, patch.out += patch.stride) {
    float sum = input[taps[0].offset] * taps[0].weight;
    for (int64_t t = 1; t < count; ++t) sum += input[taps[t].offset] * taps[t].weight;
    *patch.out = sum;
  }
  for (; patch.rows > 0; --patch.rows, taps += count, patch.out += patch.stride) {
    // Copies, which the stores cannot alias.
    Tap own[kCount != 0 ? kCount : 1] = {{taps[0].offset, taps[0].weight}};
    SKIFF_UNROLL for (int t = 1; t < kCount; ++t) own[t] = {taps[t].offset, taps[t].weight};
    for_vectors(patch.columns, [&](int64_t channel, int64_t lanes) SKIFF_LAMBDA {
      Vec sum = load(input + own[0].offset + channel, lanes) * own[0].weight;
      const auto add = [&](const Tap& tap) SKIFF_LAMBDA {
        sum = fma(load(input + tap.offset + channel, lanes), splat(tap.weight), sum);
      };
      SKIFF_UNROLL for (int t = 1; t < kCount; ++t) add(own[t]);
      for (int64_t t = 1; kCount == 0 && t < count; ++t) add(taps[t]);
      store(patch.out + channel, sum, lanes);
    });
  }
}

void blend(const float* input, const Tap* taps, int64_t count, const Patch& patch) {
  assert(count > 0);
  switch (count) {
    case 1: return blend_pixels<1>(input, taps, count, patch);
    case 2: return blend_pixels<2>(input, taps, count, patch);
    case 4: return blend_pixels<4>(input, taps, count, patch);
    default: return blend_pixels<0>(input, taps, count, patch);
  }
}

}  // namespace

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it misses the consteval
constinit const PoolResizeKernels kPoolResize{
    .max_pool = has_operator("Pool") ? pool<true> : nullptr,
    .average_pool = has_operator("Pool") ? pool<false> : nullptr,
    .blend = has_operator("Resize") || has_operator("GridSample") || has_operator("RoiAlign")
                 ? blend
                 : nullptr,
};

}  // namespace skiff::cpu::SKIFF_ISA
