// Packs the input of an int8 convolution, a rectangle of outputs at a time, with its padding
// filled in. Neighbouring taps are then neighbours in memory, so each row of a window is one run.
#pragma once

#include "cpu/conv/geometry.h"
#include "cpu/gemm/int8_weights.h"

namespace skiff::cpu {

/// What is packed along one axis, in *slots*: all the positions that the windows span, or, where a
/// stride or a dilation would make that more, the taps of each output in turn.
struct PackedAxis {
  /// For up to `most` outputs at a time.
  PackedAxis(const WindowAxis& sliding, int64_t most);

  int64_t slots(int64_t outputs) const {
    return (outputs - 1) * output_step + (axis.kernel - 1) * tap_step + 1;
  }
  /// The input position in a slot.
  int64_t source(int64_t first_output, int64_t slot) const {
    return gathers ? axis.source(first_output + slot / axis.kernel, slot % axis.kernel)
                   : axis.source(first_output, 0) + slot;
  }

  WindowAxis axis;
  bool gathers;
  int64_t output_step;  ///< in slots
  int64_t tap_step;
};

class WindowPacker {
 public:
  /// For rectangles of up to `height` x `width` outputs of one group.
  WindowPacker(const Int8Kernels& set, const IntegerMath& math, const ConvSizes& sizes,
               int64_t height, int64_t width);

  /// The filters that go with it.
  const Int8PanelShape& shape() const { return shape_; }
  int64_t bytes() const { return bytes_; }

  /// The input columns that a range of outputs reads.
  Range reach(Range columns) const;
  /// row_at(y) gives an input row, of which only reach(columns) is read.
  template <class RowAt>
  void pack(Range rows, Range columns, RowAt row_at, int64_t pixel_stride, std::byte* out) const {
    for (int64_t slot = 0; slot < y_.slots(rows.count); ++slot, out += row_bytes_) {
      const int64_t y = y_.source(rows.first, slot);
      pack_row(y_.axis.holds(y) ? row_at(y) : nullptr, pixel_stride, columns, out);
    }
  }
  /// The windows of a packed rectangle from one output on. They go on into the next rows as if
  /// it had the full width.
  Int8GemmLhs windows(const std::byte* packed, int64_t row, int64_t column) const {
    return {packed,           &windows_[row * width_ + column],
            runs_.data(),     shape_.runs,
            shape_.run_bytes, window_step()};
  }

 private:
  int64_t window_step() const { return x_.output_step * pixel_bytes_; }
  void pack_row(const int8_t* row, int64_t pixel_stride, Range columns, std::byte* out) const;

  PackedAxis y_;
  PackedAxis x_;
  Int8PanelShape shape_;
  int64_t width_;
  int64_t pixel_bytes_;
  int64_t row_bytes_;
  int64_t bytes_;
  std::vector<int8_t> padding_;  // one pixel
  std::vector<int64_t> windows_;
  std::vector<int64_t> runs_;
};

}  // namespace skiff::cpu
