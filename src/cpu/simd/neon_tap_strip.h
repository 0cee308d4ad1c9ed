// The sums of a strip of an int8 depthwise convolution, on 64-bit Arm.
//
// A tap's products come in two halves. Each operand is loaded half a tap before its use, behind a
// multiply, so a core that runs in order does not wait for it. Volatile assembly keeps each
// instruction in its place, and leaves the registers to the compiler.
#pragma once

#include "cpu/kernels/int8/kernels.h"
#include "cpu/simd/int8.h"

namespace skiff::cpu::SKIFF_ISA {

/// With two phases, each half is a phase, and they share their inputs. With one, each half has
/// half of the pixels. Pixel i is sums[i / kWidth][i % kWidth].
template <int kPhases, int kStrips>
class ScheduledTaps {
 public:
  static constexpr int kWidth = Int8DepthwiseKernels::kStrip;
  using Sums = Ints[kStrips][kWidth];

  SKIFF_INLINE static void sum(Sums& sums, Ints start, const Bytes* input, const Bytes* weights,
                               const TapGroupRow& row) {
    ScheduledTaps taps;
    Place at{.input = input,
             .tap_groups = input + row.offsets[0],
             .weights = weights,
             .phase_bytes = (kPhases - 1) * row.taps * kByteLanes,
             .offsets_end = row.offsets + row.taps,
             .next = (1 - row.taps) * kOffsetBytes};
    load(taps.factors_[0], weights, 0);
    SKIFF_UNROLL for (int i = 0; i < 2 * kHalf; ++i) {
      asm volatile("mov %0.16b, %1.16b" : "=w"(sum_of(sums, i)) : "w"(start));
      if (i < kHalf) load(taps.values_[i], at.tap_groups, i * kByteLanes);
    }
    while (at.next != 0) taps.add_tap<true>(sums, at);
    taps.add_tap<false>(sums, at);
  }

 private:
  static constexpr int kHalf = kStrips * kWidth / 2;
  static constexpr int kOffsetBytes = sizeof(int32_t);

  /// Apart from the arrays of vectors, beside which Clang would keep these in vector registers.
  struct Place {
    const Bytes* input;
    const Bytes* tap_groups;
    const Bytes* weights;
    Index phase_bytes;
    const int32_t* offsets_end;
    Index next;    // where the next tap's offset is, in bytes from there; counts up to 0
    Index offset;  // and its value
  };

  /// Instructions name the vectors that they overwrite as inputs too, so that each keeps its
  /// register, and none is spilled. This gives those their first, unused values.
  SKIFF_INLINE ScheduledTaps() {
    SKIFF_UNROLL for (Bytes& x : values_) asm volatile("" : "=w"(x));
    SKIFF_UNROLL for (Bytes& x : factors_) asm volatile("" : "=w"(x));
    SKIFF_UNROLL for (Words& x : products_) asm volatile("" : "=w"(x));
  }

  SKIFF_INLINE static Ints& sum_of(Sums& sums, int product) {
    const int pixel = kPhases == 1 ? product : product % kHalf * 2 + product / kHalf;
    return sums[pixel / kWidth][pixel % kWidth];
  }

#if SKIFF_HAS_QUADS
  SKIFF_INLINE static void load(Bytes& x, const void* base, Index offset) {
    asm volatile("ldr %q0, [%1, %2]" : "+w"(x) : "r"(base), "ri"(offset));
  }
  SKIFF_INLINE void multiply(Sums& sums, int i) {
    asm volatile("sdot %0.4s, %1.16b, %2.16b"
                 : "+w"(sum_of(sums, i))
                 : "w"(values_[i % kHalf]), "w"(factors_[i / kHalf]));
  }
  SKIFF_INLINE void finish(Sums& /*sums*/, int /*i*/) {}
  static constexpr int kLag = 0;
#else
  // A tap group is the low eight bytes of its vector. Two products may not fit in a word, so each
  // is widened as it is added, kLag products later.
  SKIFF_INLINE static void load(Bytes& x, const void* base, Index offset) {
    asm volatile("ldr %d0, [%1, %2]" : "+w"(x) : "r"(base), "ri"(offset));
  }
  SKIFF_INLINE void multiply(Sums& /*sums*/, int i) {
    asm volatile("smull %0.8h, %1.8b, %2.8b"
                 : "+w"(products_[i % (kLag + 1)])
                 : "w"(values_[i % kHalf]), "w"(factors_[i / kHalf]));
  }
  SKIFF_INLINE void finish(Sums& sums, int i) {
    WideningBytes::add_pairs(sum_of(sums, i), products_[i % (kLag + 1)]);
  }
  static constexpr int kLag = 3;
#endif

  /// What goes behind product i, to start the next tap. One phase reads this tap's inputs for
  /// longer.
  SKIFF_INLINE void advance(Place& at, int i) {
    if (i == 1)
      asm volatile("ldrsw %0, [%1, %2]" : "=r"(at.offset) : "r"(at.offsets_end), "r"(at.next));
    if (i == 2) advance_in_order<kByteLanes>(at.weights);
    if (i == 3) advance_in_order<kOffsetBytes>(at.next);
    if (i == (kPhases == 2 && kStrips == 2 ? 4 : kHalf - 1)) {
      asm volatile("add %0, %1, %2, lsl 4" : "=r"(at.tap_groups) : "r"(at.input), "r"(at.offset));
    }
    if (i == kHalf - 1) load(factors_[0], at.weights, 0);
    if (i >= kHalf) load(values_[i - kHalf], at.tap_groups, (i - kHalf) * kByteLanes);
  }

  template <bool kHasNext>
  SKIFF_INLINE void add_tap(Sums& sums, Place& at) {
    SKIFF_UNROLL for (int i = 0; i < 2 * kHalf + kLag; ++i) {
      if (i < 2 * kHalf) {
        multiply(sums, i);
        if (i == 0) load(factors_[1], at.weights, at.phase_bytes);
        if (kPhases == 1 && i < kHalf) load(values_[i], at.tap_groups, (kHalf + i) * kByteLanes);
        if constexpr (kHasNext) advance(at, i);
      }
      if (i >= kLag) finish(sums, i - kLag);
    }
  }

  Bytes values_[kHalf];
  Bytes factors_[2];  // of each half
  Words products_[kLag + 1];
};

}  // namespace skiff::cpu::SKIFF_ISA
