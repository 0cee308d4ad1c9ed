// The int8 micro-kernels other than the GEMM, and their arguments. Strides count elements.
#pragma once

#include "cpu/kernels/kernels.h"
#include "ir/integers.h"

namespace skiff::cpu {

/// A FixedPointMultiplier as vectors apply it.
struct Factor {
  float value = 1;
  int32_t early_shift = 0;

  static Factor of(const FixedPointMultiplier& scale) {
    return {scale.after_early_shift(), scale.early_shift()};
  }
};

struct BytePatch {
  int8_t* out;  ///< may be one of the sources
  int64_t stride;
  int64_t rows;
  int64_t columns;
};

/// One that does not advance has a single byte for each row.
struct ByteSource {
  const int8_t* data = nullptr;
  int64_t stride = 0;
  int64_t advances = 1;  ///< 0 or 1
};

/// As op::QuantizedBinary.
struct Combination {
  bool multiplies = false;
  int8_t zeros[2] = {};
  int16_t weights[2] = {};
  Factor factor;
  QuantizedBounds bounds;
};

/// As op::Quantize and op::Dequantize, with one step.
struct Quantization {
  float step = 1;
  QuantizedBounds bounds;
  bool ties_away = false;
  /// The bytes are uint8, and so 128 above what `levels` says.
  bool is_unsigned = false;
};

struct ByteKernels {
  void (*lookup)(const int8_t* table, const int8_t* input, int64_t stride, const BytePatch& patch);
  void (*combine)(const Combination& how, const ByteSource& a, const ByteSource& b,
                  const BytePatch& patch);
  void (*quantize)(const Quantization& how, const float* input, int64_t stride,
                   const BytePatch& patch);
  void (*dequantize)(const Quantization& how, const int8_t* input, int64_t stride,
                     const Patch& patch);
};

/// As PoolRow.
struct BytePoolRow {
  const int8_t* input;
  int64_t row_step;
  int64_t column_step;
  int64_t pixel_stride;
  int64_t rows;
  const PoolSpan* columns;  ///< for each output pixel, which is a row of the patch
};

/// The results of a linear Resize are exact in floats. Each weight is a whole number.
struct ByteWindowKernels {
  void (*max_pool)(const BytePoolRow& row, const BytePatch& patch);
  /// With a factor for each output pixel.
  void (*average_pool)(const BytePoolRow& row, int8_t zero, const Factor* factors,
                       const QuantizedBounds& bounds, const BytePatch& patch);
  /// Copies one run of the input to each row of the patch.
  void (*pick)(const int8_t* input, const Tap* taps, const BytePatch& patch);
  /// The weighted sum of two patches of the input, less its zero point.
  void (*blend_rows)(const int8_t* input, int64_t stride, const Tap* taps, int8_t zero,
                     const Patch& patch);
  /// For each row of the patch, rescales the weighted sum of the runs under the next two taps.
  void (*blend_pixels)(const float* input, const Tap* taps, const Factor& factor,
                       const QuantizedBounds& bounds, const BytePatch& patch);
};

/// Part of an image's row, to be rearranged for dot products. A *bundle* is a vector that holds
/// some neighbouring taps for each of its channels. Tap t of bundle i is the pixel
/// first + i * step + t * dilation, or `padding` where the row has none.
struct Bundling {
  int64_t width;
  int64_t pixel_stride;
  int64_t channels;
  int64_t first;
  int64_t step;
  int64_t dilation;
  int64_t count;
  int64_t plane;  ///< the bundles from one vector of channels to the next
  int8_t padding;
  bool is_filter;
};

/// One output row of a depthwise convolution. Offsets count bundles. The output pixel
/// i * phases + p sums input[offsets[t] + i] times weights[p * taps + t] over the taps.
struct BundledRow {
  const void* input;
  int64_t plane;
  const int32_t* offsets;
  int64_t taps;
  /// For each vector of channels: what the sums start from, and then [phase][tap].
  const void* weights;
  int64_t phases;       ///< 1 or 2
  const int32_t* bias;  ///< optional
  /// These two are padded to whole vectors.
  const float* factors;
  const int32_t* early_shifts;  ///< null if all are 0
};

struct DepthwiseKernels {
  /// The kernels take whole strips of pixels, and so read bundles for those past a row's end.
  static constexpr int kStrip = 8;

  int bundle_taps;
  /// What bundle() adds to the values of an image.
  int input_offset;
  void (*bundle)(const int8_t* row, const Bundling& how, void* out);
  void (*to_bytes)(const BundledRow& row, const QuantizedBounds& bounds, const BytePatch& patch);
  void (*to_floats)(const BundledRow& row, const Patch& patch);
};

}  // namespace skiff::cpu
