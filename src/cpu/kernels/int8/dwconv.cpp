// Depthwise convolution of int8 by dot products.
//
// A dot product adds up neighbouring bytes, but in an image those are different channels. So each
// input row is first rearranged into tap groups, in which a lane holds four taps of one channel, or
// two where the set has no dot product of bytes. What is left is a plain sum over tap groups, for
// any window.
#include "cpu/kernels/int8/common.h"
#include "cpu/simd/int8_taps.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

void group_row_taps(const int8_t* row, const TapGrouping& given, void* out) {
  const TapGrouping how = given;
  const auto flip = repeat<Bytes>(how.is_filter ? int8_t{0} : kQuadFlip);
  const Bytes padding = repeat<Bytes>(how.padding) ^ flip;
  // Where a tap group starts in the middle of the last one, they share a pair.
  const bool overlaps = how.step == 2 * how.dilation;

  for_byte_vectors(how.channels, [&](int64_t channel, int64_t count) SKIFF_LAMBDA {
    const auto pixel = [&](int64_t x) SKIFF_LAMBDA {
      if (__builtin_expect(static_cast<uint64_t>(x) >= static_cast<uint64_t>(how.width), 0)) {
        return padding;
      }
      const Bytes values = load(row + x * how.pixel_stride + channel, count);
      return deal(kQuadFlip != 0 ? values ^ flip : values);
    };
    Bytes* to = static_cast<Bytes*>(out) + channel / kLanes * how.plane;
    PixelPair second{};
    for (int64_t i = 0, x = how.first; i < how.count; ++i, x += how.step) {
      Bytes tap_groups[4];
      if constexpr (kTapsPerGroup == 4) {
        const PixelPair first =
            overlaps && i > 0 ? second : pair_of(pixel(x), pixel(x + how.dilation));
        second = pair_of(pixel(x + 2 * how.dilation), pixel(x + 3 * how.dilation));
        group_four_taps(first, second, tap_groups);
      } else {
        group_two_taps(pixel(x), pixel(x + how.dilation), tap_groups);
      }
      SKIFF_UNROLL for (int v = 0; v < 4; ++v) {
        if (v * kLanes < count) to[v * how.plane + i] = tap_groups[v];
      }
    }
  });
}

/// Calls finish(sums, pixel) for each strip of a row, in one vector of channels.
template <int kPhases, class Finish>
SKIFF_INLINE void for_strips(const TapGroupRow& row, int64_t channel, int64_t channels,
                             int64_t width, Finish finish) {
  assert(row.phases == kPhases && row.taps > 0);
  const int64_t vector = channel / kLanes;
  const Bytes* input = static_cast<const Bytes*>(row.input) + vector * row.plane;
  const Bytes* weights = static_cast<const Bytes*>(row.weights) + vector * (1 + kPhases * row.taps);
  auto start = as<Bits>(*weights++);
  if (row.bias != nullptr) {
    start += as<Bits>(
        load(reinterpret_cast<const int8_t*>(row.bias + channel), 4 * (channels - channel)));
  }
  int64_t x = 0;
  if constexpr (kJoinsStrips) {
    for (; x + kStripPixels < width; x += 2 * kStripPixels, input += 2 * kStripPixels / kPhases) {
      Ints sums[2][kStripPixels];
      sum_tap_groups<kPhases>(sums, as<Ints>(start), input, weights, row);
      SKIFF_UNROLL for (int i = 0; i < 2; ++i) finish(sums[i], x + i * kStripPixels);
    }
  }
  for (; x < width; x += kStripPixels, input += kStripPixels / kPhases) {
    Ints sums[1][kStripPixels];
    sum_tap_groups<kPhases>(sums, as<Ints>(start), input, weights, row);
    finish(sums[0], x);
  }
}

/// For the last vector of channels, where it is not whole.
[[gnu::noinline]] void store_short_pixels(const Bytes* strip, int8_t* out, int64_t stride,
                                          int64_t pixels, int64_t channels) {
  for (int64_t i = 0; i < pixels; ++i) {
    copy_part(out + i * stride, reinterpret_cast<const int8_t*>(strip) + i * kLanes,
              static_cast<int>(channels) & (kLanes - 1));
  }
}

template <int kPixel = 0>
SKIFF_INLINE void store_pixels(Bytes first, Bytes second, int8_t* out, int64_t stride,
                               int64_t pixels) {
  store_quarter<kPixel % 4>(out, kPixel < 4 ? first : second);
  if constexpr (kPixel + 1 < kStripPixels) {
    if (kPixel + 1 == pixels) return;
    store_pixels<kPixel + 1>(first, second, opaque(out + stride), stride, pixels);
  }
}

template <int kPhases>
void strips_to_int8(TapGroupRow row, const QuantizedBounds& bounds, Int8Patch patch) {
  const Requantizer requantizer(bounds);
  for (int64_t channel = 0; channel < patch.columns; channel += kLanes) {
    const Vec scales = load(row.scales + channel);
    const auto finish = [&](Ints(&sums)[kStripPixels], int64_t x) SKIFF_LAMBDA {
      if (row.early_shifts != nullptr) {
        const auto shifts = load_as<Ints>(row.early_shifts + channel);
        SKIFF_UNROLL for (Ints& sum : sums) sum >>= shifts;
      }
      SKIFF_UNROLL for (Ints& sum : sums) sum = requantizer.unbounded(sum, scales);
      const Bytes first = requantizer.pack({sums[0], sums[1], sums[2], sums[3]});
      const Bytes second = requantizer.pack({sums[4], sums[5], sums[6], sums[7]});
      int8_t* out = patch.out + x * patch.stride + channel;
      if (channel + kLanes > patch.columns) {
        const Bytes strip[] = {first, second};
        store_short_pixels(strip, out, patch.stride, lesser(patch.rows - x, kStripPixels),
                           patch.columns - channel);
      } else if (x + kStripPixels <= patch.rows) {
        store_pixels(first, second, out, patch.stride, kStripPixels);
      } else {
        store_pixels(first, second, out, patch.stride, patch.rows - x);
      }
    };
    for_strips<kPhases>(row, channel, patch.columns, patch.rows, finish);
  }
}

template <int kPhases>
void strips_to_floats(TapGroupRow row, Patch patch) {
  for (int64_t channel = 0; channel < patch.columns; channel += kLanes) {
    const Vec scales = load(row.scales + channel);
    const auto finish = [&](Ints(&sums)[kStripPixels], int64_t x) SKIFF_LAMBDA {
      float* out = patch.out + x * patch.stride + channel;
      const auto store_all = [&](int64_t lanes) SKIFF_LAMBDA {
        SKIFF_UNROLL for (int i = 0; i < kStripPixels; ++i, out += patch.stride) {
          if (x + i < patch.rows) store(out, to_floats(sums[i]) * scales, lanes);
        }
      };
      const int64_t left = patch.columns - channel;
      left >= kLanes ? store_all(kLanes) : store_all(left & (kLanes - 1));
    };
    for_strips<kPhases>(row, channel, patch.columns, patch.rows, finish);
  }
}

void row_to_int8(const TapGroupRow& row, const QuantizedBounds& bounds, const Int8Patch& patch) {
  (row.phases == 1 ? strips_to_int8<1> : strips_to_int8<2>)(row, bounds, patch);
}

void row_to_floats(const TapGroupRow& row, const Patch& patch) {
  (row.phases == 1 ? strips_to_floats<1> : strips_to_floats<2>)(row, patch);
}

}  // namespace

constinit const Int8DepthwiseKernels kDepthwise{kTapsPerGroup, -kQuadFlip, group_row_taps,
                                                row_to_int8, row_to_floats};

}  // namespace skiff::cpu::SKIFF_ISA
