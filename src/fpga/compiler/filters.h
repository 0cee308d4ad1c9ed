// Packs weights, biases and scales into the stream that the hardware reads.
#pragma once

#include <span>
#include <vector>

#include "fpga/compiler/layers.h"

namespace skiff::fpga {

/// Any layer's weights, in any order. Without `data`, output channel o is input channel o.
struct Weights {
  const int8_t* data = nullptr;
  int64_t groups = 1;
  int64_t group_inputs = 1;
  int64_t group_outputs = 1;
  int64_t group_stride = 0;  ///< strides in `data`
  int64_t output_stride = 0;
  int64_t input_stride = 0;
  int64_t row_stride = 0;
  /// For each tap of the layer, its row or column of the kernel; -1 has no weight.
  std::vector<int64_t> rows{0};
  std::vector<int64_t> cols{0};

  const int32_t* biases = nullptr;               ///< or none
  std::vector<FixedPointMultiplier> scales{{}};  ///< one for all, or one for each output channel
  int8_t zero = 0;                               ///< of the input
  /// All taps lie in one pixel, column by column (see HostInput).
  bool folded = false;

  /// Takes each of `channels` as it is.
  static Weights copying(int64_t channels) { return {.groups = channels}; }
};

/// Completes `pattern` with its blocks and filters. Gives one layer, or more where the blocks'
/// inputs are not evenly spaced. The pattern's accesses point at lane 0.
std::vector<Layer> pack_filters(const Layer& pattern, const Weights& weights, const Lanes& inputs,
                                const Lanes& outputs, int64_t lanes);

/// Rounds floats to int8 with a scale of their largest size / 127, and returns that: NaN if one of
/// them is not finite. They are `runs` runs of `length`, which start `stride` apart on both sides.
float quantize_by_maximum(const float* from, int8_t* to, int64_t length, int64_t runs = 1,
                          int64_t stride = 0);

}  // namespace skiff::fpga
