// Depthwise convolution, one output row at a time, with channels in the lanes.
//
// Groups that fit a vector take the same loop, with a pass for each input of a group. Before a pass
// the sums trade lanes in the order of a Gray code, so each meets all its inputs and ends in its
// own lane. For a group of four, these are the outputs that lanes 0 to 3 are summing:
//
//   pass 0: 2 3 0 1    pass 1: 3 2 1 0    pass 2: 1 0 3 2    pass 3: 0 1 2 3
#include "cpu/kernels/f32/common.h"
#include "cpu/simd/in_order.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

/// The most output pixels that are summed at once: enough to hide an FMA's latency, and with a
/// kernel row of 7 weights and one input they fill 16 registers.
constexpr int kStrip = 8;

/// The offsets of five neighbouring pixels. Hidden from the compiler, they stay in registers and
/// become a part of each load, where it would add the stride before every one.
struct PixelOffsets {
  SKIFF_INLINE explicit PixelOffsets(Index stride)
      : of{0, stride, opaque(2 * stride), opaque(3 * stride), opaque(4 * stride)} {}
  Index of[5];
};

/// A bit for each input column from `first` on that exists.
SKIFF_INLINE uint32_t columns_inside(const DepthwiseRow& row, int64_t first) {
  const auto below = [](int64_t end) { return end <= 0 ? 0 : (1U << lesser(end, 31)) - 1; };
  return below(row.input_width - first) & ~below(-first);
}

/// Slides along a kernel row, so that an input is loaded once for all the outputs that use it.
/// Padding is skipped, not read; it may only be among the first and the last kBorder columns.
template <int kWidth, int kStride, int kBorder, int kPixels>
SKIFF_INLINE void slide(Vec (&sums)[kPixels], const float* weights, const float* input,
                        const PixelOffsets& offsets, uint32_t inside) {
  constexpr int kColumns = (kPixels - 1) * kStride + kWidth;
  Vec taps[kWidth];
  SKIFF_UNROLL for (int t = 0; t < kWidth; ++t) taps[t] = load(weights + t * kLanes);
  SKIFF_UNROLL for (int column = 0; column < kColumns; ++column) {
    if ((column >= kBorder && column + kBorder < kColumns) || (inside >> column & 1) != 0) {
      const Vec value = in_register(load(input + offsets.of[column % 4]));
      SKIFF_UNROLL for (int i = 0; i < kPixels; ++i) {
        const int t = column - i * kStride;
        if (t >= 0 && t < kWidth) sums[i] = fma(value, taps[t], sums[i]);
      }
    }
    if (column % 4 == 3) input = opaque(input + offsets.of[4]);
  }
}
constexpr int kAnyColumn = 32;

/// Swaps the lanes whose numbers differ in the lowest bit that is set in `bits`.
template <int kBit = 1, int kPixels>
SKIFF_INLINE void trade_lanes(Vec (&sums)[kPixels], int64_t bits) {
  if constexpr (2 * kBit < kLanes) {
    if ((bits & kBit) == 0) return trade_lanes<2 * kBit>(sums, bits);
  }
  SKIFF_UNROLL for (Vec& sum : sums) sum = shuffle<0, kBit>(sum, sum);
}

/// The first `count` pixels of a strip from `x` on. add(sums, channel) adds their products.
template <int kPixels, class Add>
SKIFF_INLINE void sum_strip(int64_t channels, const Destination& given, int64_t x, int64_t count,
                            Add add) {
  const Destination to = given;  // a copy, which the stores cannot alias
  for_overlapping_vectors(channels, [&](int64_t channel) SKIFF_LAMBDA {
    Vec sums[kPixels];
    const Vec bias = to.bias != nullptr ? load(to.bias + channel) : Vec{};
    SKIFF_UNROLL for (Vec& sum : sums) sum = bias;
    add(sums, channel);
    activate(sums, to, channel);
    float* out = to.out + x * to.stride + channel;
    SKIFF_UNROLL for (int i = 0; i < kPixels; ++i, out = opaque(out + to.stride)) {
      if (i < count) store(out, sums[i]);
    }
  });
}

/// add() sums a strip's kernel rows with the set's own loop, or returns false if that cannot.
template <int kWidth, int kStride, int kBorder, int kPixels, bool kExists>
struct OwnLoop {
  SKIFF_INLINE OwnLoop(const DepthwiseRow& /*row*/, uint32_t /*inside*/) {}
  SKIFF_INLINE static bool add(Vec (&/*sums*/)[kPixels], int64_t /*start*/,
                               const float* /*weights*/) {
    return false;
  }
};

template <int kWidth, int kStride, int kBorder, int kPixels>
struct OwnLoop<kWidth, kStride, kBorder, kPixels, true> {
  SKIFF_INLINE OwnLoop(const DepthwiseRow& row, uint32_t inside)
      : strip(row.pixel_stride, inside),
        applies(strip.covers(inside)),
        first(row.rows),
        end(row.rows + row.kernel_height) {
    // Only the first and the last rows can be padding.
    for (; first < end && *first == nullptr; ++first) skipped += kWidth * kLanes;
    while (first < end && end[-1] == nullptr) --end;
  }
  SKIFF_INLINE bool add(Vec (&sums)[kPixels], int64_t start, const float* weights) const {
    if (kBorder == kAnyColumn && !applies) return false;
    if (first < end) strip.add(sums, first, end, start, weights + skipped);
    return true;
  }

  ScheduledStrip<kWidth, kStride, kPixels> strip;
  bool applies;
  const float* const* first;
  const float* const* end;
  Index skipped = 0;
};

/// One that kIsRare goes without the set's own loop, which would add 700 bytes.
template <int kWidth, int kStride, bool kGrouped, int kPixels, int kBorder, bool kIsRare = false>
[[gnu::noinline]] void sliding_strip(const DepthwiseRow& given, const Destination& to, int64_t x) {
  const DepthwiseRow row = given;
  const int64_t first = x * kStride - row.pad;
  const uint32_t inside = columns_inside(row, first);
  const PixelOffsets offsets(Index(row.pixel_stride));
  const OwnLoop<kWidth, kStride, kBorder, kPixels, kHasScheduledStrip<kWidth> && !kIsRare> own(
      row, inside);
  const int64_t passes = kGrouped ? row.group_width : 1;
  const int64_t count = kBorder == kAnyColumn ? row.output_width - x : kPixels;
  const float* weights = row.weights;
  sum_strip<kPixels>(row.channels, to, x, count, [&](auto& sums, int64_t channel) SKIFF_LAMBDA {
    const int64_t start = first * row.pixel_stride + channel;
    for (int64_t pass = 0; pass < passes; ++pass) {
      if constexpr (kGrouped) trade_lanes(sums, pass | passes / 2);
      if (own.add(sums, start, weights)) {
        weights += row.kernel_height * kWidth * kLanes;
        continue;
      }
      for (int64_t y = 0; y < row.kernel_height; ++y, weights += kWidth * kLanes) {
        if (row.rows[y] == nullptr) continue;
        slide<kWidth, kStride, kBorder>(sums, weights, row.rows[y] + start, offsets, inside);
      }
    }
  });
}

template <int kWidth, int kStride, bool kGrouped = false, bool kIsRare = kGrouped>
void sliding_row(const DepthwiseRow& row, const Destination& to) {
  for (int64_t x = 0; x < row.output_width; x += kStrip) {
    sliding_strip<kWidth, kStride, kGrouped, kStrip, kAnyColumn, kIsRare>(row, to, x);
  }
}

/// For the kernels that do so little for each input that testing it counts. It covers a row with
/// whole strips of 8 and 7 pixels, of which the last may overlap its neighbour, so that only their
/// outermost columns can be padding. On a Zen 3 that is 10 to 25% faster at widths from 7 to 28.
template <int kWidth, int kStride, bool kGrouped = false>
void row_of_whole_strips(const DepthwiseRow& row, const Destination& to) {
  constexpr int kBorder = kWidth / 2;
  constexpr int kShort = kStrip - 1;
  const int64_t width = row.output_width;
  const int64_t overhang = (width - 1) * kStride + kWidth - row.pad - row.input_width;
  const int64_t strips = (width + kStrip - 1) / kStrip;
  const int64_t overlap = strips * kShort - width;
  if (kIsFallbackSet || row.pad > kBorder || overhang > kBorder || width < kShort || overlap > 2) {
    return sliding_row<kWidth, kStride, kGrouped, true>(row, to);
  }
  int64_t x = 0;
  for (; x < -overlap * kStrip; x += kStrip) {
    sliding_strip<kWidth, kStride, kGrouped, kStrip, kBorder>(row, to, x);
  }
  for (; x < width; x += kShort) {
    sliding_strip<kWidth, kStride, kGrouped, kShort, kBorder>(row, to, lesser(x, width - kShort));
  }
}

/// Any width, stride and dilation. Where it can, it slides four taps at a time.
void general_row(const DepthwiseRow& row, const Destination& to) {
  const int64_t sliding_taps = row.stride == 1 && row.dilation == 1 ? row.kernel_width / 4 * 4 : 0;
  const PixelOffsets offsets(Index(row.pixel_stride));
  for (int64_t x = 0; x < row.output_width; x += kStrip) {
    const int64_t first = x * row.stride - row.pad;
    const float* weights = row.weights;
    const auto add = [&](Vec(&sums)[kStrip], int64_t channel) SKIFF_LAMBDA {
      for (int64_t y = 0; y < row.kernel_height; ++y, weights += row.kernel_width * kLanes) {
        if (row.rows[y] == nullptr) continue;
        const float* input = row.rows[y] + channel;
        for (int64_t t = 0; t < sliding_taps; t += 4) {
          slide<4, 1, kAnyColumn>(sums, weights + t * kLanes,
                                  input + (first + t) * row.pixel_stride, offsets,
                                  columns_inside(row, first + t));
        }
        for (int64_t t = sliding_taps; t < row.kernel_width; ++t) {
          const Vec tap = load(weights + t * kLanes);
          int64_t column = first + t * row.dilation;
          SKIFF_UNROLL for (int i = 0; i < kStrip; ++i, column += row.stride) {
            if (column < 0 || column >= row.input_width) continue;
            sums[i] = fma(load(input + column * row.pixel_stride), tap, sums[i]);
          }
        }
      }
    };
    sum_strip<kStrip>(row.channels, to, x, row.output_width - x, add);
  }
}

}  // namespace

void depthwise_row(const DepthwiseRow& row, const Destination& to) {
  assert(row.channels >= kLanes && to.residual == nullptr && kLanes % row.group_width == 0);
  static constexpr struct {
    int width;
    int stride;
    bool grouped;
    void (*run)(const DepthwiseRow&, const Destination&);
  } kSliding[] = {
      {3, 1, false, row_of_whole_strips<3, 1>}, {3, 2, false, row_of_whole_strips<3, 2>},
      {5, 1, false, row_of_whole_strips<5, 1>}, {5, 2, false, sliding_row<5, 2>},
      {7, 1, false, sliding_row<7, 1>},         {7, 2, false, sliding_row<7, 2>},
      {1, 1, false, sliding_row<1, 1>},         {3, 1, true, row_of_whole_strips<3, 1, true>},
      {3, 2, true, sliding_row<3, 2, true>}};
  for (const auto& kernel : kSliding) {
    if (kernel.width == row.kernel_width && kernel.stride == row.stride && row.dilation == 1 &&
        kernel.grouped == (row.group_width > 1)) {
      return kernel.run(row, to);
    }
  }
  assert(row.group_width == 1);
  general_row(row, to);
}

}  // namespace skiff::cpu::SKIFF_ISA
