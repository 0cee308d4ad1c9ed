// How each set multiplies the tap groups of an int8 depthwise convolution. See
// kernels/int8/dwconv.cpp.
#pragma once

#include "cpu/simd/int8_functions.h"

#if defined(SKIFF_ISA_neon)
#include "cpu/simd/neon_tap_strip.h"
#endif

namespace skiff::cpu::SKIFF_ISA {

inline constexpr int kTapsPerGroup = SKIFF_HAS_QUADS ? 4 : 2;
inline constexpr int kStripPixels = Int8DepthwiseKernels::kStrip;

/// Two pixels, interleaved.
struct PixelPair {
  Bytes low;
  Bytes high;
};

SKIFF_INLINE PixelPair pair_of(Bytes a, Bytes b) { return {zip<false>(a, b), zip<true>(a, b)}; }

SKIFF_INLINE void group_four_taps(const PixelPair& a, const PixelPair& b, Bytes (&tap_groups)[4]) {
  tap_groups[0] = as<Bytes>(zip<false>(as<Words>(a.low), as<Words>(b.low)));
  tap_groups[1] = as<Bytes>(zip<true>(as<Words>(a.low), as<Words>(b.low)));
  tap_groups[2] = as<Bytes>(zip<false>(as<Words>(a.high), as<Words>(b.high)));
  tap_groups[3] = as<Bytes>(zip<true>(as<Words>(a.high), as<Words>(b.high)));
}

#if defined(SKIFF_ISA_neon)

/// Whether there are registers for the sums of two strips, which then share a load of weights.
inline constexpr bool kJoinsStrips = true;

/// Two taps, as bytes in the low half of each vector.
SKIFF_INLINE void group_two_taps(Bytes a, Bytes b, Bytes (&tap_groups)[4]) {
  const PixelPair pair = pair_of(a, b);
  SKIFF_UNROLL for (int half = 0; half < 2; ++half) {
    const auto x = as<int64x2_t>(half == 0 ? pair.low : pair.high);
    tap_groups[2 * half] = as<Bytes>(x);
    tap_groups[2 * half + 1] = as<Bytes>(zip<true>(x, x));
  }
}

template <int kPhases, int kStrips>
SKIFF_INLINE void sum_tap_groups(Ints (&sums)[kStrips][kStripPixels], Ints start,
                                 const Bytes* input, const Bytes* weights, const TapGroupRow& row) {
  ScheduledTaps<kPhases, kStrips>::sum(sums, start, input, weights, row);
}

#else

inline constexpr bool kJoinsStrips = false;

/// Two taps, widened to words.
SKIFF_INLINE void group_two_taps(Bytes a, Bytes b, Bytes (&tap_groups)[4]) {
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

SKIFF_INLINE Ints dot_tap_groups(Ints sums, Bytes x, Bytes weights) {
#if SKIFF_HAS_QUADS
  return dot_quads(sums, x, weights);
#elif defined(SKIFF_HAS_WIDENING)
  // ARMv7 multiplies and adds half a vector of words at a time, so there each half is one tap.
  return dot_widening(sums, as<Words>(x), as<Words>(weights));
#else
  return dot_pairs(sums, as<Words>(x), as<Words>(weights));
#endif
}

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
  SKIFF_UNROLL for (int i = 0; i < kStripPixels; ++i) {
    sums[i] = dot_tap_groups(sums[i], values[i / kPhases], factors[i % kPhases]);
  }
}

template <int kPhases>
SKIFF_INLINE void sum_tap_groups(Ints (&sums)[1][kStripPixels], Ints start, const Bytes* input,
                                 const Bytes* weights, const TapGroupRow& row) {
  SKIFF_UNROLL for (Ints& sum : sums[0]) sum = start;
  int64_t tap = 0;
  do {
    add_tap<kPhases>(sums[0], opaque(input + row.offsets[tap]), weights + tap, row.taps);
  } while (++tap < row.taps);
}

#endif

}  // namespace skiff::cpu::SKIFF_ISA
