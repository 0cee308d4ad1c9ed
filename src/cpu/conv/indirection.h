// The indirection buffer, through which a float GEMM reads a convolution's windows in place.
#pragma once

#include "cpu/conv/geometry.h"

namespace skiff::cpu {

/// Fills table[tap][pixel] for a range of output pixels. Padding points at `zeros`.
inline GemmLhs point_at_windows(const ConvSizes& sizes, Range pixels, const float* image,
                                int64_t stride, const float* zeros, const float** table) {
  const WindowAxis& x = sizes.x;
  int64_t y = pixels.first / x.output;
  int64_t first = pixels.first % x.output;
  for (int64_t done = 0; done < pixels.count; ++y, first = 0) {
    const int64_t count = std::min(x.output - first, pixels.count - done);
    const float** entry = table + done;
    for (int64_t tap_y = 0; tap_y < sizes.y.kernel; ++tap_y) {
      const int64_t row = sizes.y.source(y, tap_y);
      const auto width = static_cast<uint64_t>(sizes.y.holds(row) ? x.input : 0);
      for (int64_t tap_x = 0; tap_x < x.kernel; ++tap_x, entry += pixels.count) {
        const int64_t column = x.source(first, tap_x);
        const auto is_outside = [&](int64_t i) {
          return static_cast<uint64_t>(column + i * x.stride) >= width;
        };
        int64_t begin = 0;
        int64_t end = count;
        while (begin < end && is_outside(begin)) entry[begin++] = zeros;
        while (begin < end && is_outside(end - 1)) entry[--end] = zeros;
        const int64_t step = x.stride * stride;
        int64_t at = (row * x.input + column) * stride + begin * step;
#pragma GCC unroll 4
        for (; begin < end; ++begin, at += step) entry[begin] = image + at;
      }
    }
    done += count;
  }
  return {nullptr, pixels.count, sizes.inputs, table, sizes.taps()};
}

}  // namespace skiff::cpu
