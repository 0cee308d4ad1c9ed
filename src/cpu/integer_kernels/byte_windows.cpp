// Pooling and resampling of int8 images. Each kernel makes one output row, a pixel at a time.
#include "cpu/simd/bytes.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

template <class Visit>
SKIFF_INLINE void for_cells(const BytePoolRow& row, const PoolSpan& span, int64_t channel,
                            Visit visit) {
  const int8_t* corner = row.input + span.first * row.pixel_stride + channel;
  for (int64_t y = 0; y < row.rows; ++y, corner += row.row_step) {
    for (int64_t x = 0; x < span.count; ++x) visit(corner + x * row.column_step);
  }
}

void max_pool_bytes(const BytePoolRow& given, const BytePatch& given_patch) {
  const BytePoolRow row = given;
  const BytePatch patch = given_patch;
  for (int64_t pixel = 0; pixel < patch.rows; ++pixel) {
    const PoolSpan span = row.columns[pixel];
    const int8_t least = row.rows == 0 || span.count == 0 ? 0 : -128;
    for_byte_vectors(patch.columns, [&](int64_t channel, int64_t count) SKIFF_LAMBDA {
      auto largest = repeat<Bytes>(least);
      for_cells(row, span, channel, [&](const int8_t* cell) SKIFF_LAMBDA {
        const Bytes x = load(cell, count);
        largest = x > largest ? x : largest;
      });
      store(patch.out + pixel * patch.stride + channel, largest, count);
    });
  }
}

/// Adds the cells of a window to the sums of one vector of bytes.
SKIFF_INLINE void sum_cells(const BytePoolRow& row, const PoolSpan& span, int64_t channel,
                            int64_t count, Ints (&sums)[4]) {
  // So many bytes cannot overflow a word.
  constexpr int kCells = 256;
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
  int room = kCells;
  for_cells(row, span, channel, [&](const int8_t* cell) SKIFF_LAMBDA {
    const auto pairs = as<Words>(deal(load(cell, count)));
    even += (pairs << 8) >> 8;
    odd += pairs >> 8;
    if (--room > 0) return;
    flush();
    room = kCells;
  });
  flush();
}

void average_pool_bytes(const BytePoolRow& given, int8_t zero, const Factor* factors,
                        const QuantizedBounds& bounds, const BytePatch& given_patch) {
  const BytePoolRow row = given;
  const BytePatch patch = given_patch;
  const Rescaler rescaler(bounds);
  for (int64_t pixel = 0; pixel < patch.rows; ++pixel) {
    const PoolSpan span = row.columns[pixel];
    const Factor factor = factors[pixel];
    const auto start = repeat<Ints>(static_cast<int32_t>(-zero * row.rows * span.count));
    for (int64_t channel = 0; channel < patch.columns; channel += kByteLanes) {
      Ints sums[4] = {start, start, start, start};
      sum_cells(row, span, channel, patch.columns - channel, sums);
      SKIFF_UNROLL for (Ints& sum : sums) {
        sum = rescaler.unbounded(sum >> factor.early_shift, splat(factor.value));
      }
      store(patch.out + pixel * patch.stride + channel, rescaler.pack(sums),
            patch.columns - channel);
    }
  }
}

void pick(const int8_t* input, const Tap* taps, const BytePatch& given) {
  const BytePatch patch = given;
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

void blend_pixels_to_bytes(const float* input, const Tap* taps, const Factor& factor,
                           const QuantizedBounds& bounds, const BytePatch& given) {
  const BytePatch patch = given;
  const UniformRescaler rescaler(factor, bounds);
  for (int64_t pixel = 0; pixel < patch.rows; ++pixel, taps += 2) {
    const Tap left = taps[0];
    const Tap right = taps[1];
    rescaler.store(patch.out + pixel * patch.stride, patch.columns,
                   [&](int64_t channel, int64_t count) SKIFF_LAMBDA {
                     return fma(load(input + left.offset + channel, count), splat(left.weight),
                                load(input + right.offset + channel, count) * right.weight);
                   });
  }
}

}  // namespace

extern const ByteWindowKernels kByteWindow;
constinit const ByteWindowKernels kByteWindow{max_pool_bytes, average_pool_bytes, pick, blend_rows,
                                              blend_pixels_to_bytes};

}  // namespace skiff::cpu::SKIFF_ISA
