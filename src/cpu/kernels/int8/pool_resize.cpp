// Pooling and resampling of int8 images. Each kernel makes one output row, a pixel at a time.
#include "cpu/kernels/int8/common.h"
#include "cpu/simd/int8_functions.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

template <class Visit>
SKIFF_INLINE void for_taps(const PoolRow<int8_t>& row, const PoolSpan& span, int64_t channel,
                           Visit visit) {
  const int8_t* corner = row.input + span.first * row.pixel_stride + channel;
  for (int64_t y = 0; y < row.rows.count; ++y, corner += row.row_step) {
    for (int64_t x = 0; x < span.count; ++x) visit(corner + x * row.column_step);
  }
}

void max_pool_int8(const PoolRow<int8_t>& given, const Int8Patch& given_patch) {
  const PoolRow<int8_t> row = given;
  const Int8Patch patch = given_patch;
  for (int64_t pixel = 0; pixel < patch.rows; ++pixel) {
    const PoolSpan span = row.columns[pixel];
    const int8_t least = row.rows.count == 0 || span.count == 0 ? 0 : -128;
    for_byte_vectors(patch.columns, [&](int64_t channel, int64_t count) SKIFF_LAMBDA {
      auto largest = repeat<Bytes>(least);
      for_taps(row, span, channel, [&](const int8_t* tap) SKIFF_LAMBDA {
        const Bytes x = load(tap, count);
        largest = x > largest ? x : largest;
      });
      store(patch.out + pixel * patch.stride + channel, largest, count);
    });
  }
}

/// Adds the taps of a window to the sums of one vector of bytes.
SKIFF_INLINE void sum_taps(const PoolRow<int8_t>& row, const PoolSpan& span, int64_t channel,
                           int64_t count, Ints (&sums)[4]) {
  // So many bytes cannot overflow a word.
  constexpr int kMostTaps = 256;
  Words even{};
  Words odd{};
  const auto flush = [&]() SKIFF_LAMBDA {
    SKIFF_UNROLL for (int half = 0; half < 2; ++half) {
      const Words x = half == 0 ? zip<false>(even, odd) : zip<true>(even, odd);
      sums[2 * half] += as<Ints>(zip<false>(x, x)) >> 16;
      sums[2 * half + 1] += as<Ints>(zip<true>(x, x)) >> 16;
    }
    even = odd = Words{};
  };
  int room = kMostTaps;
  for_taps(row, span, channel, [&](const int8_t* tap) SKIFF_LAMBDA {
    const auto pairs = as<Words>(deal(load(tap, count)));
    even += (pairs << 8) >> 8;
    odd += pairs >> 8;
    if (--room > 0) return;
    flush();
    room = kMostTaps;
  });
  flush();
}

void average_pool_int8(const PoolRow<int8_t>& given, int8_t zero, const RequantScale* scales,
                       const QuantizedBounds& bounds, const Int8Patch& given_patch) {
  const PoolRow<int8_t> row = given;
  const Int8Patch patch = given_patch;
  const Requantizer requantizer(bounds);
  for (int64_t pixel = 0; pixel < patch.rows; ++pixel) {
    const PoolSpan span = row.columns[pixel];
    const RequantScale scale = scales[pixel];
    const auto start = repeat<Ints>(static_cast<int32_t>(-zero * row.rows.count * span.count));
    for (int64_t channel = 0; channel < patch.columns; channel += kByteLanes) {
      Ints sums[4] = {start, start, start, start};
      sum_taps(row, span, channel, patch.columns - channel, sums);
      SKIFF_UNROLL for (Ints& sum : sums) {
        sum = requantizer.unbounded(sum >> scale.early_shift, splat(scale.value));
      }
      store(patch.out + pixel * patch.stride + channel, requantizer.pack(sums),
            patch.columns - channel);
    }
  }
}

void pick(const int8_t* input, const Tap* taps, const Int8Patch& given) {
  const Int8Patch patch = given;
  for (int64_t pixel = 0; pixel < patch.rows; ++pixel) {
    const int8_t* from = input + taps[pixel].offset;
    int8_t* to = patch.out + pixel * patch.stride;
    for_byte_vectors(patch.columns, [&](int64_t channel, int64_t count) SKIFF_LAMBDA {
      count == kByteLanes ? store(to + channel, load(from + channel))
                          : copy_part(to + channel, from + channel, static_cast<int>(count));
    });
  }
}

void blend_rows(const int8_t* input, int64_t stride, const Tap* taps, int8_t zero,
                const Patch& given) {
  const Patch patch = given;
  const Tap upper = taps[0];
  const Tap lower = taps[1];
  const Vec offset = splat(-static_cast<float>(zero) * (upper.weight + lower.weight));
  for (int64_t pixel = 0; pixel < patch.rows; ++pixel, input += stride) {
    for_vectors(patch.columns, [&](int64_t channel, int64_t count) SKIFF_LAMBDA {
      const Vec a = to_floats(widen(input + upper.offset + channel, count));
      const Vec b = to_floats(widen(input + lower.offset + channel, count));
      store(patch.out + pixel * patch.stride + channel,
            fma(a, splat(upper.weight), fma(b, splat(lower.weight), offset)), count);
    });
  }
}

void blend_pixels_to_int8(const float* input, const Tap* taps, const RequantScale& scale,
                          const QuantizedBounds& bounds, const Int8Patch& given) {
  const Int8Patch patch = given;
  const UniformRequantizer requantizer(scale, bounds);
  for (int64_t pixel = 0; pixel < patch.rows; ++pixel, taps += 2) {
    const Tap left = taps[0];
    const Tap right = taps[1];
    requantizer.store(patch.out + pixel * patch.stride, patch.columns,
                      [&](int64_t channel, int64_t count) SKIFF_LAMBDA {
                        return fma(load(input + left.offset + channel, count), splat(left.weight),
                                   load(input + right.offset + channel, count) * right.weight);
                      });
  }
}

}  // namespace

constinit const Int8PoolResizeKernels kInt8PoolResize{max_pool_int8, average_pool_int8, pick,
                                                      blend_rows, blend_pixels_to_int8};

}  // namespace skiff::cpu::SKIFF_ISA
