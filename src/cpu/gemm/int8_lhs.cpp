#include "cpu/gemm/int8_lhs.h"

#include <cstring>

namespace skiff::cpu {
namespace {

Int8PanelShape filter_shape(const Int8Kernels& set, const IntegerMath& math, const ConvSizes& sizes,
                            const PackedAxis& x, int64_t rows) {
  const int64_t joined = x.tap_step == 1 ? sizes.x.kernel : 1;
  return {set,          math.second_zero != 0, rows, sizes.taps() / joined, joined * sizes.inputs,
          sizes.outputs};
}

}  // namespace

PackedAxis::PackedAxis(const WindowAxis& sliding, int64_t most)
    : axis(sliding),
      gathers(axis.source(most - 1, axis.kernel - 1) + axis.pad >= most * axis.kernel),
      output_step(gathers ? axis.kernel : axis.stride),
      tap_step(gathers ? 1 : axis.dilation) {}

WindowPacker::WindowPacker(const Int8Kernels& set, const IntegerMath& math, const ConvSizes& sizes,
                           int64_t height, int64_t width)
    : y_(sizes.y, height),
      x_(sizes.x, width),
      shape_(filter_shape(set, math, sizes, x_, height * width)),
      width_(width),
      pixel_bytes_(sizes.inputs * shape_.kernels->element_bytes),
      row_bytes_(checked_mul(x_.slots(width), pixel_bytes_)),
      bytes_(checked_mul(y_.slots(height), row_bytes_) + kAlignment),
      padding_(sizes.inputs, math.zero),
      windows_(height * width),
      runs_(shape_.runs) {
  if (shape_.bulk != nullptr) bytes_ += shape_.tile_rows() * window_step();
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      windows_[y * width + x] = y * y_.output_step * row_bytes_ + x * x_.output_step * pixel_bytes_;
    }
  }
  const int64_t across = shape_.runs / sizes.y.kernel;
  for (int64_t i = 0; i < shape_.runs; ++i) {
    runs_[i] = i / across * y_.tap_step * row_bytes_ + i % across * x_.tap_step * pixel_bytes_;
  }
}

Range WindowPacker::reach(Range columns) const {
  const WindowAxis& x = x_.axis;
  const int64_t first = std::clamp<int64_t>(x.source(columns.first, 0), 0, x.input);
  return {first, std::clamp(x.source(columns.end() - 1, x.kernel - 1) + 1, first, x.input) - first};
}

void WindowPacker::pack_row(const int8_t* row, int64_t pixel_stride, Range columns,
                            std::byte* out) const {
  const WindowAxis& x = x_.axis;
  // The last run's padding, of less than a step.
  std::memset(out + x_.slots(columns.count) * pixel_bytes_, 0, 2 * kKGroupBytes);
  // A line is a series of evenly spaced slots that hold evenly spaced pixels.
  const int64_t lines = x_.gathers ? x.kernel : 1;
  const int64_t step = x_.gathers ? x.stride : 1;
  const int64_t count = x_.gathers ? columns.count : x_.slots(columns.count);
  for (int64_t line = 0; line < lines; ++line, out += pixel_bytes_) {
    const int64_t start = x.source(columns.first, line);
    const auto slots_before = [&](int64_t position) {
      const int64_t distance = std::max<int64_t>(position - start, 0);
      return std::min(count, step == 1 ? distance : ceil_div(distance, step));
    };
    const auto put = [&](const int8_t* from, int64_t stride, int64_t first, int64_t end) {
      if (first == end) return;
      shape_.kernels->pack({from, stride, end - first, std::ssize(padding_)},
                           out + first * lines * pixel_bytes_, lines * pixel_bytes_);
    };
    const int64_t first = row != nullptr ? slots_before(0) : 0;
    const int64_t end = row != nullptr ? slots_before(x.input) : 0;
    put(padding_.data(), 0, 0, first);
    if (first < end)
      put(row + (start + first * step) * pixel_stride, step * pixel_stride, first, end);
    put(padding_.data(), 0, end, count);
  }
}

}  // namespace skiff::cpu
