// Depthwise convolution of int8 by dot products.
//
// A dot product adds up neighbouring bytes, but in an image those are different channels. So each
// input row is first rearranged into tap groups, in which a lane holds four taps of one channel, or
// two where the set multiplies only words. What is left is a plain sum over tap groups, for any
// window.
#include "cpu/kernels/int8/common.h"
#include "cpu/simd/int8_functions.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

constexpr int kTapsPerGroup = SKIFF_HAS_QUADS ? 4 : 2;
constexpr int kStripPixels = Int8DepthwiseKernels::kStrip;

/// Two pixels, interleaved.
struct PixelPair {
  Bytes low;
  Bytes high;
};

SKIFF_INLINE PixelPair pair_of(Bytes a, Bytes b) { return {zip<false>(a, b), zip<true>(a, b)}; }

// A product of tap groups takes kPasses instructions.
#if SKIFF_HAS_QUADS
constexpr int kPasses = 1;
SKIFF_INLINE Ints dot_tap_groups(Ints sums, Bytes x, Bytes weights, int /*pass*/) {
  return dot_quads(sums, x, weights);
}
#elif defined(SKIFF_HAS_WIDENING)
/// NEON multiplies and adds half a vector of words at a time, so here each half is one tap.
constexpr int kPasses = kWideningPasses;
SKIFF_INLINE Ints dot_tap_groups(Ints sums, Bytes x, Bytes weights, int pass) {
  return dot_widening(sums, as<Words>(x), as<Words>(weights), pass);
}
#else
constexpr int kPasses = 1;
SKIFF_INLINE Ints dot_tap_groups(Ints sums, Bytes x, Bytes weights, int /*pass*/) {
  return dot_pairs(sums, as<Words>(x), as<Words>(weights));
}
#endif

/// One tap of a strip. The weights of its phases are `spacing` apart.
template <int kPhases>
SKIFF_INLINE void add_tap(Ints (&sums)[kStripPixels], const Bytes* tap_groups, const Bytes* weights,
                          int64_t spacing) {
  Bytes factors[kPhases];
  SKIFF_UNROLL for (int p = 0; p < kPhases; ++p) {
    factors[p] = as<Bytes>(in_register(as<Vec>(weights[p * spacing])));
  }
  Bytes values[kStripPixels / kPhases];
  SKIFF_UNROLL for (int i = 0; i < kStripPixels / kPhases; ++i) values[i] = tap_groups[i];
#if defined(SKIFF_ISA_neon)
  // Four loads come first, for cores that run in order.
  asm("" : "+w"(values[0]) : "w"(values[1]), "w"(values[2]), "w"(values[3]));
#endif
  SKIFF_UNROLL for (int pass = 0; pass < kPasses; ++pass) {
    SKIFF_UNROLL for (int i = 0; i < kStripPixels; ++i) {
      sums[i] = dot_tap_groups(sums[i], values[i / kPhases], factors[i % kPhases], pass);
    }
  }
}

/// Two taps, widened to words.
SKIFF_INLINE void group_as_words(Bytes a, Bytes b, Bytes (&tap_groups)[4]) {
#if defined(SKIFF_HAS_WIDENING)
  const PixelPair pair{as<Bytes>(zip<false>(as<Ints>(a), as<Ints>(b))),
                       as<Bytes>(zip<true>(as<Ints>(a), as<Ints>(b)))};
#else
  const PixelPair pair = pair_of(a, b);
#endif
  SKIFF_UNROLL for (int half = 0; half < 2; ++half) {
    const Bytes x = half == 0 ? pair.low : pair.high;
    tap_groups[2 * half] = zip<false>(x, as<Bytes>(x < 0));
    tap_groups[2 * half + 1] = zip<true>(x, as<Bytes>(x < 0));
  }
}

SKIFF_INLINE void group_as_bytes(const PixelPair& a, const PixelPair& b, Bytes (&tap_groups)[4]) {
  tap_groups[0] = as<Bytes>(zip<false>(as<Words>(a.low), as<Words>(b.low)));
  tap_groups[1] = as<Bytes>(zip<true>(as<Words>(a.low), as<Words>(b.low)));
  tap_groups[2] = as<Bytes>(zip<false>(as<Words>(a.high), as<Words>(b.high)));
  tap_groups[3] = as<Bytes>(zip<true>(as<Words>(a.high), as<Words>(b.high)));
}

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
        group_as_bytes(first, second, tap_groups);
      } else {
        group_as_words(pixel(x), pixel(x + how.dilation), tap_groups);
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
  for (int64_t x = 0; x < width; x += kStripPixels, input += kStripPixels / kPhases) {
    Ints sums[kStripPixels];
    SKIFF_UNROLL for (Ints& sum : sums) sum = as<Ints>(start);
    int64_t tap = 0;
    do {
      add_tap<kPhases>(sums, opaque(input + row.offsets[tap]), weights + tap, row.taps);
    } while (++tap < row.taps);
    finish(sums, x);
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
