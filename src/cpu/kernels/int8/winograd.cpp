// Winograd's transforms for F(2, 3) and F(4, 3), in integers and without any error.
//
// The filters' transform is scaled to whole numbers. Transformed inputs and filters then fit in 16
// bits, and each output comes out 4 or 576 times too large, modulo 2^32. Multiplying by the inverse
// of 9 and shifting by 6 undoes the 576, and leaves 26 bits: enough where the filter's magnitudes
// prove it.
#include "cpu/kernels/int8/common.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

/// One axis of each transform.
template <int kTile>
struct ExactTransform;

template <>
struct ExactTransform<2> {
  static constexpr uint32_t kOddInverse = 1;
  static constexpr int kShift = 2;

  SKIFF_INLINE static void filter(const Words (&g)[3], Words (&out)[4]) {
    out[0] = 2 * g[0];
    out[1] = g[0] + g[2] + g[1];
    out[2] = g[0] + g[2] - g[1];
    out[3] = 2 * g[2];
  }
  SKIFF_INLINE static void input(const Words (&d)[4], Words (&out)[4]) {
    out[0] = d[0] - d[2];
    out[1] = d[1] + d[2];
    out[2] = d[2] - d[1];
    out[3] = d[3] - d[1];
  }
  SKIFF_INLINE static void output(const Bits (&m)[4], Bits (&out)[2]) {
    out[0] = m[0] + m[1] + m[2];
    out[1] = m[1] - m[2] + m[3];
  }
};

template <>
struct ExactTransform<4> {
  static constexpr uint32_t kOddInverse = 0x38e38e39;  // times 9 is 1, modulo 2^32
  static constexpr int kShift = 6;

  /// The last would be 24 g, whose square is too large; output() supplies the other factor of 4.
  SKIFF_INLINE static void filter(const Words (&g)[3], Words (&out)[6]) {
    out[0] = 6 * g[0];
    out[1] = -4 * (g[0] + g[2] + g[1]);
    out[2] = -4 * (g[0] + g[2] - g[1]);
    out[3] = g[0] + 4 * g[2] + 2 * g[1];
    out[4] = g[0] + 4 * g[2] - 2 * g[1];
    out[5] = 6 * g[2];
  }
  SKIFF_INLINE static void input(const Words (&d)[6], Words (&out)[6]) {
    const Words even = d[4] - d[2];
    const Words odd = d[3] - d[1];
    out[0] = 4 * (d[0] - d[2]) + even;
    out[1] = (d[4] - 4 * d[2]) + (d[3] - 4 * d[1]);
    out[2] = (d[4] - 4 * d[2]) - (d[3] - 4 * d[1]);
    out[3] = even + 2 * odd;
    out[4] = even - 2 * odd;
    out[5] = (d[5] - d[3]) - 4 * odd;
  }
  SKIFF_INLINE static void output(const Bits (&m)[6], Bits (&out)[4]) {
    out[0] = m[0] + (m[1] + m[2]) + (m[3] + m[4]);
    out[1] = (m[1] - m[2]) + 2 * (m[3] - m[4]);
    out[2] = (m[1] + m[2]) + 4 * (m[3] + m[4]);
    out[3] = (m[1] - m[2]) + 4 * (2 * (m[3] - m[4]) + m[5]);
  }
};

/// Applies a transform along both axes of a square: get(y, x) reads, and put(y, x, value) writes.
/// The loops stay rolled, since the values between them would not fit in registers anyway.
template <class T, int kIn, int kOut, class Get, class Put>
SKIFF_INLINE void along_both_axes(void (*transform)(const T (&)[kIn], T (&)[kOut]), Get get,
                                  Put put) {
  T between[kOut][kIn];
  T from[kIn];
  T to[kOut];
  for (int64_t x = 0; x < kIn; ++x) {
    SKIFF_UNROLL for (int y = 0; y < kIn; ++y) from[y] = get(y, x);
    transform(from, to);
    SKIFF_UNROLL for (int y = 0; y < kOut; ++y) between[y][x] = to[y];
  }
  for (int64_t y = 0; y < kOut; ++y) {
    transform(between[y], to);
    SKIFF_UNROLL for (int x = 0; x < kOut; ++x) put(y, x, to[x]);
  }
}

template <int kTile>
void exact_weights(const int16_t* taps, int64_t count, int16_t* out) {
  assert(count % kWordLanes == 0);
  for (int64_t i = 0; i < count; i += kWordLanes) {
    along_both_axes(
        ExactTransform<kTile>::filter,
        [=](int64_t y, int64_t x)
            SKIFF_LAMBDA { return load_as<Words>(taps + (3 * y + x) * count + i); },
        [=](int64_t y, int64_t x, Words value)
            SKIFF_LAMBDA { store_as(out + ((kTile + 2) * y + x) * count + i, value); });
  }
}

template <int kTile>
void exact_input(const int8_t* const* pixels, int64_t channels, int16_t* out, int64_t plane) {
  assert(channels >= kWordLanes);
  for (int64_t start = 0; start < channels; start += kWordLanes) {
    const int64_t i = lesser(start, channels - kWordLanes);
    int16_t* to = out + i;
    along_both_axes(
        ExactTransform<kTile>::input,
        [=](int64_t y, int64_t x)
            SKIFF_LAMBDA { return widen_words(pixels[(kTile + 2) * y + x] + i); },
        [&](int64_t /*y*/, int64_t /*x*/, Words value) SKIFF_LAMBDA {
          store_as(to, value);
          to = opaque(to + plane);
        });
  }
}

template <int kTile>
void exact_output(const int32_t* sums, const SumStarts& starts, const SumBlock& block) {
  assert(block.columns <= kBlockColumns && block.stride % kLanes == 0);
  using Transform = ExactTransform<kTile>;
  const SumBlock to = block;
  for (int64_t i = 0; i < to.columns; i += kLanes) {
    const Bits start = load_start(starts, i, to.columns);
    along_both_axes(
        Transform::output,
        [=](int64_t y, int64_t x) SKIFF_LAMBDA {
          return load_as<Bits>(sums + ((kTile + 2) * y + x) * kBlockColumns + i);
        },
        [=](int64_t y, int64_t x, Bits value) SKIFF_LAMBDA {
          const Ints sum = as<Ints>(value * Transform::kOddInverse) >> Transform::kShift;
          store_as(to.data + (y * to.rows + x) * to.stride + i, as<Bits>(sum) + start);
        });
  }
}

/// No input is larger than 2^7, and a result has 31 - kShift bits and a sign.
template <int kTile>
constexpr Int8WinogradKernels kExactWinograd{
    kTile, int64_t{1} << (24 - ExactTransform<kTile>::kShift), exact_weights<kTile>,
    exact_input<kTile>, exact_output<kTile>};

}  // namespace

constinit const Int8WinogradKernels kInt8Winograd[2] = {kExactWinograd<2>, kExactWinograd<4>};

}  // namespace skiff::cpu::SKIFF_ISA
