// The int8 micro-kernels of one instruction set, and their arguments. They have a table of their
// own: some sets add nothing but integer instructions, and a build for float models needs none.
// The rules of cpu/kernels/f32/kernels.h hold here too.
//
// A GEMM has three stages. Its left operand is packed into scratch memory, in the form that the set
// multiplies. A micro-kernel then makes a block of int32 sums, which stays in L1. Last, the sums
// are requantized or become floats. So tiles hold nothing but their inner loop, and all algorithms
// share the rest.
//
// The depth is walked in k-groups of 32 bits: four bytes where the set has an exact dot product of
// bytes, and otherwise two 16-bit words.
#pragma once

#include <cstddef>

#include "cpu/kernels/f32/kernels.h"
#include "ir/integers.h"

namespace skiff::cpu {

inline constexpr int64_t kKGroupBytes = 4;
/// The most columns in a block of sums: whole panels, and whole vectors of bytes, on every set.
inline constexpr int64_t kBlockColumns = 64;
inline constexpr int64_t kMaxBlockRows = 128;

/// A packed left operand. Row i is made of runs, which start at data + rows[i] + runs[j].
/// What pads a run to whole steps must be zeros or other elements. A vector after it may be read.
struct Int8GemmLhs {
  const std::byte* data;
  const int64_t* rows;
  const int64_t* runs;
  int64_t run_count;
  int64_t run_bytes;  ///< whole steps
  /// For tile registers: the least distance between rows, which most neighbours have. A tile
  /// reads so spaced rows, past the last unless there is a tile's height of them from `data` on.
  int64_t row_step = 0;
  /// From Int8GemmKernels::find_row_terms. Without them, each GEMM finds its own.
  const int32_t* terms = nullptr;
};

/// What each column's sum starts from. Either may be null.
struct SumStarts {
  const int32_t* corrections = nullptr;  ///< for the zero point; padded to whole vectors
  const int32_t* bias = nullptr;
};

/// The right operand for one block of columns: panels of `max_vectors` vectors, each stored
/// [k-group][column]. The last panel is only as many vectors wide as it needs.
struct Int8GemmRhs {
  const int32_t* data;
  SumStarts starts;
  /// Memory that will be needed next, and is prefetched behind the arithmetic.
  const std::byte* next;
  int64_t next_bytes;
  /// Whether the corrections have been through Int8GemmKernels::subtract_column_terms.
  bool has_column_terms = false;
};

/// A block of sums. Each row has room for whole vectors.
struct SumBlock {
  int32_t* data;
  int64_t stride;
  int64_t rows;
  int64_t columns;
};

/// Pixels of `channels` elements, to be packed. A stride of 0 repeats one pixel.
struct PixelRun {
  const int8_t* data;
  int64_t stride;
  int64_t count;
  int64_t channels;
};

/// The GEMM on one kind of k-group. Sums wrap around.
struct Int8GemmKernels {
  int element_bytes;  ///< 1 or 2
  int offset;         ///< what packing adds to each element
  int step_k_groups;  ///< the k-groups that one turn of the inner loop takes
  int instructions;   ///< for each vector of k-groups that is multiplied and added
  /// By a panel's width in vectors, less one.
  const int* tile_rows;
  int max_vectors;
  void (*pack)(const PixelRun& pixels, std::byte* out, int64_t stride);
  void (*multiply)(const Int8GemmLhs& a, const Int8GemmRhs& b, const SumBlock& c);
  /// What the GEMM takes from the sums of each row, and of each column of one panel, in whole
  /// vectors. Null where it takes nothing.
  void (*find_row_terms)(const Int8GemmLhs& a, int64_t rows, int32_t* terms) = nullptr;
  void (*subtract_column_terms)(const int32_t* panel, int64_t k_groups, int64_t width,
                                int32_t* corrections) = nullptr;
  /// Rearranges each step of a panel, where the GEMM needs another order than [k-group][column].
  void (*arrange)(int32_t* panel, int64_t k_groups, int64_t width) = nullptr;
};

/// The transforms of an exact Winograd F(tile x tile, 3 x 3) on k-groups of words. Transformed
/// values lie `plane` elements apart, one for each of the (tile + 2)^2 positions.
struct Int8WinogradKernels {
  int tile;
  /// The results are exact if the sum of a filter's magnitudes is below this.
  int64_t filter_limit;
  /// From [9][count], for a count of whole vectors, which is also the plane.
  void (*weights)(const int16_t* taps, int64_t count, int16_t* out);
  /// From a pointer to each pixel of the patch. Channels fill at least one vector of words.
  void (*input)(const int8_t* const* pixels, int64_t channels, int16_t* out, int64_t plane);
  /// From a plane of kBlockColumns. Writes a whole tile, in an image `to.rows` pixels wide.
  void (*output)(const int32_t* sums, const SumStarts& starts, const SumBlock& to);
};

/// The values of some rows that are not zero, in a list for each row and each
/// Int8SparseKernels::kDepth of the depth. Lists have even lengths, and follow each other row by
/// row.
struct SparseGemmLhs {
  /// For the values, and for the places.
  static constexpr int64_t room(int64_t rows, int64_t depth) { return 2 * rows * depth + 8; }

  uint8_t* values;
  uint8_t* places;  ///< within the list's part of the depth
  int32_t* ends;    ///< of each list
};

/// One block of columns, as [depth][columns], padded to whole Int8SparseKernels::kColumns and
/// arranged.
struct SparseGemmRhs {
  const int8_t* data;
  int64_t depth;
  int64_t bytes_left;   ///< with the blocks after it, which are prefetched
  const int32_t* bias;  ///< optional
};

/// A GEMM that skips the zeros of rows whose zero point is -128. Null where a set has none.
struct Int8SparseKernels {
  static constexpr int64_t kDepth = 256;
  static constexpr int64_t kColumns = 32;

  void (*arrange)(int8_t* weights, int64_t count);
  void (*list)(const PixelRun& rows, const SparseGemmLhs& lists);
  /// Writes the padded columns too.
  void (*multiply)(const SparseGemmLhs& a, const SparseGemmRhs& b, const SumBlock& c);
};

/// Kernels that finish a block of sums. They spoil it, and read scales and shifts in whole
/// vectors.
struct RequantizeKernels {
  /// The rule of ir/integers.h, with FixedPointMultiplier::after_early_shift() and early_shift() of
  /// each column.
  void (*requantize)(const SumBlock& sums, const float* scales, const int32_t* shifts,
                     const QuantizedBounds& bounds, int8_t* out, int64_t stride);
  void (*to_floats)(const SumBlock& sums, const float* scales, float* out, int64_t stride);
};

/// A FixedPointMultiplier as vectors apply it.
struct RequantScale {
  float value = 1;
  int32_t early_shift = 0;

  static RequantScale of(const FixedPointMultiplier& scale) {
    return {scale.after_early_shift(), scale.early_shift()};
  }
  static RequantScale of(double scale) { return of(FixedPointMultiplier::of(scale)); }
};

using Int8Patch = PatchOf<int8_t>;
using Int8Source = SourceOf<int8_t>;

/// As op::QuantizedBinary.
struct BinaryParams {
  bool multiplies = false;
  int8_t zeros[2] = {};
  int16_t weights[2] = {};
  RequantScale scale;
  QuantizedBounds bounds;
};

/// As op::Quantize and op::Dequantize, with one scale.
struct QuantizeParams {
  float scale = 1;
  QuantizedBounds bounds;
  bool ties_away = false;
  /// The quantised values are uint8, and so 128 above what `bounds` says.
  bool is_unsigned = false;
};

struct Int8ElementwiseKernels {
  void (*lut)(const int8_t* table, const int8_t* input, int64_t stride, const Int8Patch& patch);
  void (*binary)(const BinaryParams& how, const Int8Source& a, const Int8Source& b,
                 const Int8Patch& patch);
  void (*quantize)(const QuantizeParams& how, const float* input, int64_t stride,
                   const Int8Patch& patch);
  void (*dequantize)(const QuantizeParams& how, const int8_t* input, int64_t stride,
                     const Patch& patch);
};

/// The results of a linear Resize are exact in floats. Each weight is a whole number.
struct Int8PoolResizeKernels {
  void (*max_pool)(const PoolRow<int8_t>& row, const Int8Patch& patch);
  /// With a scale for each output pixel.
  void (*average_pool)(const PoolRow<int8_t>& row, int8_t zero, const RequantScale* scales,
                       const QuantizedBounds& bounds, const Int8Patch& patch);
  /// Copies one run of the input to each row of the patch.
  void (*pick)(const int8_t* input, const Tap* taps, const Int8Patch& patch);
  /// The weighted sum of two patches of the input, less its zero point.
  void (*blend_rows)(const int8_t* input, int64_t stride, const Tap* taps, int8_t zero,
                     const Patch& patch);
  /// For each row of the patch, requantizes the weighted sum of the runs under the next two taps.
  void (*blend_pixels)(const float* input, const Tap* taps, const RequantScale& scale,
                       const QuantizedBounds& bounds, const Int8Patch& patch);
};

/// Part of an image's row, to be rearranged for dot products. A tap group is a vector that holds
/// some neighbouring taps for each of its channels. Tap t of tap group i is the pixel
/// first + i * step + t * dilation, or `padding` where the row has none.
struct TapGrouping {
  int64_t width;
  int64_t pixel_stride;
  int64_t channels;
  int64_t first;
  int64_t step;
  int64_t dilation;
  int64_t count;
  int64_t plane;  ///< the tap groups from one vector of channels to the next
  int8_t padding;
  bool is_filter;
};

/// One output row of a depthwise convolution. Offsets count tap groups. The output pixel
/// i * phases + p sums input[offsets[t] + i] times weights[p * taps + t] over the taps.
struct TapGroupRow {
  const void* input;
  int64_t plane;
  const int32_t* offsets;
  int64_t taps;
  /// For each vector of channels: what the sums start from, and then [phase][tap].
  const void* weights;
  int64_t phases;       ///< 1 or 2
  const int32_t* bias;  ///< optional
  /// These two are padded to whole vectors.
  const float* scales;
  const int32_t* early_shifts;  ///< null if all are 0
};

struct Int8DepthwiseKernels {
  /// The kernels take whole strips of pixels, and so read tap groups for those past a row's end.
  static constexpr int kStrip = 8;

  int taps_per_group;
  /// What group_taps() adds to the values of an image.
  int input_offset;
  void (*group_taps)(const int8_t* row, const TapGrouping& how, void* out);
  void (*to_int8)(const TapGroupRow& row, const QuantizedBounds& bounds, const Int8Patch& patch);
  void (*to_floats)(const TapGroupRow& row, const Patch& patch);
};

/// The rule of ir/integers.h for some columns, as RequantScales that are padded to whole vectors.
struct ColumnScales {
  const float* scales;
  const int32_t* early_shifts;  ///< null if all are 0
  QuantizedBounds bounds;
};

/// A tensor to add to a GEMM's requantized result, which is the first operand of `how`. It has
/// whole vectors of columns, and the scale has no early shift.
struct Int8Addend {
  const BinaryParams* how = nullptr;  ///< null if there is none
  Int8Source values{};
};

struct DynamicTileKernels;

/// A GEMM of signed bytes that beats the set's usual one on all but thin products. It reads no more
/// of a row than its runs, so rows need no packing where they are whole steps.
struct Int8BulkKernels {
  Int8GemmKernels gemm;
  /// Whether it does, for so many rows whose runs have `run` elements.
  bool (*pays)(int64_t rows, int64_t runs, int64_t run, int64_t columns);
  int speedup;  ///< what one of its instructions does, in dot products; for estimates
  /// Whether steps may be shorter than `step_k_groups`. A run is then the fewest equal ones.
  bool evens_steps = false;
  /// Multiplies and requantizes any number of rows, where the two can overlap; else null.
  void (*multiply_to_int8)(const Int8GemmLhs& a, const Int8GemmRhs& b, const ColumnScales& how,
                           const Int8Addend& addend, const Int8Patch& c) = nullptr;
  const DynamicTileKernels* dynamic = nullptr;
};

struct Int8Kernels {
  const char* name;
  /// The int32 sums in a vector, which holds four times as many bytes.
  int lanes;
  const Int8GemmKernels* quads;  ///< null where the set has no exact dot product of bytes
  const Int8GemmKernels& pairs;
  const Int8SparseKernels& sparse;
  const Int8WinogradKernels (&winograd)[2];
  const RequantizeKernels& sums;
  const Int8DepthwiseKernels& depthwise;
  const Int8PoolResizeKernels& pool_resize;
  const Int8ElementwiseKernels& elementwise;
  /// out[i * count + p] = planes[p * stride + i], for `count` planes of `length` elements.
  void (*interleave)(const int8_t* planes, int64_t stride, int64_t count, int64_t length,
                     int8_t* out);
  const Int8BulkKernels* bulk = nullptr;
};

}  // namespace skiff::cpu
