// The micro-kernels under int8 Conv, ConvTranspose and MatMul, and their arguments.
//
// A product has three stages. Its left operand is *staged* into scratch memory in the form that the
// set multiplies. A GEMM then makes a block of int32 sums, which stays in L1. Last, the sums become
// bytes or floats. So tiles hold nothing but their inner loop, and all algorithms share the rest.
//
// The GEMM steps through the depth in *cells* of 32 bits: four bytes where the set has an exact dot
// product of bytes, and otherwise two 16-bit words.
#pragma once

#include <cstddef>
#include <cstdint>

namespace skiff {
struct QuantizedBounds;
}

namespace skiff::cpu {

inline constexpr int64_t kCellBytes = 4;
/// The most columns in a block of sums: whole panels, and whole vectors of bytes, on every set.
inline constexpr int64_t kBlockColumns = 64;
inline constexpr int64_t kMaxBlockRows = 128;

/// A staged left operand. Row i is made of runs, which start at data + rows[i] + runs[j].
/// What pads a run to whole steps must be zeros or other elements. A vector after it may be read.
struct StagedRows {
  const std::byte* data;
  const int64_t* rows;
  const int64_t* runs;
  int64_t run_count;
  int64_t run_bytes;  ///< whole steps
  /// From CellKernels::find_row_terms. Without them, each product finds its own.
  const int32_t* terms = nullptr;
};

/// What each column's sum starts from. Either may be null.
struct SumStarts {
  const int32_t* corrections = nullptr;  ///< for the zero point; padded to whole vectors
  const int32_t* bias = nullptr;
};

/// The right operand for one block of columns: panels of `max_vectors` vectors, each stored
/// [cell][column]. The last panel is only as many vectors wide as it needs.
struct CellPanels {
  const int32_t* data;
  SumStarts starts;
  /// Memory that will be needed next, and is prefetched behind the arithmetic.
  const std::byte* next;
  int64_t next_bytes;
  /// Whether the corrections have been through CellKernels::subtract_column_terms.
  bool has_column_terms = false;
};

/// A block of sums. Each row has room for whole vectors.
struct SumBlock {
  int32_t* data;
  int64_t stride;
  int64_t rows;
  int64_t columns;
};

/// Pixels of `channels` elements, to be staged. A stride of 0 repeats one pixel.
struct PixelRun {
  const int8_t* data;
  int64_t stride;
  int64_t count;
  int64_t channels;
};

/// The GEMM on one kind of cell. Sums wrap around.
struct CellKernels {
  int element_bytes;  ///< 1 or 2
  int offset;         ///< what staging adds to each element
  int step_cells;     ///< the cells that one turn of the inner loop takes
  int instructions;   ///< for each vector of cells that is multiplied and added
  /// By a panel's width in vectors, less one.
  const int* tile_rows;
  int max_vectors;
  void (*stage)(const PixelRun& pixels, std::byte* out, int64_t stride);
  void (*multiply)(const StagedRows& a, const CellPanels& b, const SumBlock& c);
  /// What a product takes from the sums of each row, and of each column of one panel, in whole
  /// vectors. Null where it takes nothing.
  void (*find_row_terms)(const StagedRows& a, int64_t rows, int32_t* terms);
  void (*subtract_column_terms)(const int32_t* panel, int64_t cells, int64_t width,
                                int32_t* corrections);
};

/// The transforms of an exact Winograd F(tile x tile, 3 x 3) on cells of words. Transformed values
/// lie `plane` elements apart, one for each of the (tile + 2)^2 positions.
struct IntegerWinogradKernels {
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
/// ListedKernels::kDepth of the depth. Lists have even lengths, and follow each other row by row.
struct RowLists {
  /// For the values, and for the places.
  static constexpr int64_t room(int64_t rows, int64_t depth) { return 2 * rows * depth + 8; }

  uint8_t* values;
  uint8_t* places;  ///< within the list's part of the depth
  int32_t* ends;    ///< of each list
};

/// One block of columns, as [depth][columns], padded to whole ListedKernels::kColumns and arranged.
struct ListedWeights {
  const int8_t* data;
  int64_t depth;
  int64_t bytes_left;   ///< with the blocks after it, which are prefetched
  const int32_t* bias;  ///< optional
};

/// A GEMM that skips the zeros of rows whose zero point is -128. Null where a set has none.
struct ListedKernels {
  static constexpr int64_t kDepth = 256;
  static constexpr int64_t kColumns = 32;

  void (*arrange)(int8_t* weights, int64_t count);
  void (*list)(const PixelRun& rows, const RowLists& lists);
  /// Writes the padded columns too.
  void (*multiply)(const RowLists& a, const ListedWeights& b, const SumBlock& c);
};

/// Kernels that finish a block of sums. They spoil it, and read factors and shifts in whole
/// vectors.
struct SumKernels {
  /// The rule of ir/integers.h, with FixedPointMultiplier::after_early_shift() and early_shift() of
  /// each column.
  void (*requantize)(const SumBlock& sums, const float* factors, const int32_t* shifts,
                     const QuantizedBounds& bounds, int8_t* out, int64_t stride);
  void (*to_floats)(const SumBlock& sums, const float* factors, float* out, int64_t stride);
};

struct ProductKernels {
  const CellKernels* quads;  ///< null where the set has no exact dot product of bytes
  const CellKernels& pairs;
  const IntegerWinogradKernels (&winograd)[2];
  const ListedKernels& listed;
  const SumKernels& sums;
  /// out[i * count + p] = planes[p * stride + i], for `count` planes of `length` bytes.
  void (*interleave)(const int8_t* planes, int64_t stride, int64_t count, int64_t length,
                     int8_t* out);
};

}  // namespace skiff::cpu
