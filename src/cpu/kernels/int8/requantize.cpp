// Turns a block of int32 sums into quantised values or floats.
#include "cpu/kernels/int8/common.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

/// A strip of up to four vectors of columns. Four vectors narrow to one of bytes, so a strip of one
/// or two takes several rows at a time.
template <int kVectors>
void requantize_strip(SumBlock sums, const float* scales, const QuantizedBounds& bounds,
                      int8_t* out, int64_t stride) {
  constexpr int kRows = 4 / kVectors;
  constexpr int kRowBytes = kByteLanes / kRows;
  const Requantizer requantizer(bounds);
  Vec scale[kVectors];
  SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) scale[v] = load(scales + v * kLanes);
  const auto requantize_rows = [&](int64_t row_step) SKIFF_LAMBDA {
    Ints results[4] = {};
    SKIFF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
      const int32_t* from = sums.data + i / kVectors * row_step + i % kVectors * kLanes;
      results[i] = requantizer.unbounded(load_as<Ints>(from), scale[i % kVectors]);
    }
    return requantizer.pack(results);
  };

  if (sums.columns == kRowBytes && (kRows == 1 || stride == kRowBytes)) {
    for (; sums.rows >= kRows; sums.rows -= kRows) {
      store(out, requantize_rows(sums.stride));
      sums.data += kRows * sums.stride;
      out += kRows * stride;
    }
  }
  while (sums.rows > 0) {
    // The last few rows go one by one.
    const int64_t rows = sums.rows >= kRows ? kRows : 1;
    int8_t bytes[kByteLanes];
    store(bytes, requantize_rows(rows == kRows ? sums.stride : 0));
    for (int64_t r = 0; r < rows; ++r, out += stride) {
      if (sums.columns == kRowBytes) {
        __builtin_memcpy(out, bytes + r * kRowBytes, kRowBytes);
      } else if constexpr (kRows == 1) {
        store(out, load(bytes), sums.columns);
      } else {
        copy_part(out, bytes + r * kRowBytes, static_cast<int>(sums.columns) & (kRowBytes - 1));
      }
    }
    sums.rows -= rows;
    sums.data += rows * sums.stride;
  }
}

/// Only a scale below 2^-16 has an early shift, so most vectors of columns need none.
void shift_early(const SumBlock& sums, const int32_t* shifts) {
  for (int64_t column = 0; column < sums.columns; column += kLanes) {
    uint64_t any = 0;
    SKIFF_UNROLL for (int i = 0; i < kLanes; i += 2) any |= load_as<uint64_t>(shifts + column + i);
    if (any == 0) continue;
    const auto shift = load_as<Ints>(shifts + column);
    int32_t* at = sums.data + column;
    for (int64_t row = sums.rows; row > 0; --row, at += sums.stride) {
      store_as(at, load_as<Ints>(at) >> shift);
    }
  }
}

void requantize_sums(const SumBlock& sums, const float* scales, const int32_t* shifts,
                     const QuantizedBounds& bounds, int8_t* out, int64_t stride) {
  assert(sums.stride % kLanes == 0 && sums.stride >= sums.columns);
  shift_early(sums, shifts);
  constexpr decltype(&requantize_strip<1>) kStrips[] = {requantize_strip<1>, requantize_strip<2>,
                                                        requantize_strip<3>, requantize_strip<4>};
  for (int64_t column = 0; column < sums.columns; column += kByteLanes) {
    const int64_t count = lesser(kByteLanes, sums.columns - column);
    kStrips[(count - 1) / kLanes]({sums.data + column, sums.stride, sums.rows, count},
                                  scales + column, bounds, out + column, stride);
  }
}

void sums_to_floats(const SumBlock& sums, const float* scales, float* out, int64_t stride) {
  assert(sums.stride % kLanes == 0 && sums.stride >= sums.columns);
  const int32_t* from = sums.data;
  for (int64_t row = 0; row < sums.rows; ++row, from += sums.stride, out += stride) {
    for_vectors(sums.columns, [=](int64_t i, int64_t lanes) SKIFF_LAMBDA {
      store(out + i, to_floats(load_as<Ints>(from + i)) * load(scales + i), lanes);
    });
  }
}

}  // namespace

constinit const RequantizeKernels kRequantize{requantize_sums, sums_to_floats};

}  // namespace skiff::cpu::SKIFF_ISA
