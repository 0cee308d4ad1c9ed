// The micro-kernels that read a matrix of ir/packed_matrix.h where it lies. The rules of
// cpu/kernels/f32/kernels.h hold here too.
#pragma once

#include "cpu/kernels/f32/kernels.h"
#include "ir/packed_matrix.h"

namespace skiff::cpu {

/// Whole panels, and whole tiles on every set. A range of columns starts at a multiple of it.
inline constexpr int64_t kPackedColumnUnit = 64;

/// A packed matrix from one of its panels on.
struct PackedRhs {
  const PanelLayout* layout;
  const uint8_t* panels;
};

/// Here and below, each block of a row of floats is filled with zeros as the matrix's are.
struct PackedFloatKernels {
  /// The floats of scratch that it needs, besides one for each block.
  static constexpr int64_t kScratch = 8192;

  int lanes;
  int tile_rows;
  void (*multiply)(const GemmLhs& a, const PackedRhs& b, const Destination& c, int64_t rows,
                   int64_t columns, float* scratch);
};

/// 32 rounded values of one row, or 16 where blocks are that short.
struct ByteRun {
  static constexpr int kLength = 32;

  int8_t values[kLength];
  float scale;
  float sum;
  int32_t start;  ///< for ByteSums
  int32_t place;  ///< which run of the row it is
};

struct ByteRowNote {
  int32_t sum;
  int32_t high_runs;  ///< in the first row of a tile: how many runs have a second digit
};

/// Rounded rows, in whole tiles and then one by one. A tile holds its rows' first runs, then their
/// second, and so on.
struct ByteLhs {
  /// A value may be held as two digits, 16 * high + low.
  static constexpr int64_t kDigits = 2;

  ByteRun* runs;
  int64_t row_runs;  ///< the room for each row: kDigits for each of its runs
  ByteRowNote* notes;
};

struct FloatRange {
  float least = 0;
  float most = 0;
};

struct PackedByteKernels {
  const char* name;
  int lanes;
  int tile_rows;

  /// As op::PackedMatMul::Rounding::kBlocks.
  void (*round_blocks)(const GemmLhs& a, int64_t rows, const PanelLayout& layout,
                       const ByteLhs& to);
  void (*multiply_blocks)(const ByteLhs& a, const PackedRhs& b, const Destination& c, int64_t rows,
                          int64_t columns);

  /// Widens a range to hold these values, but for any NaN.
  void (*find_range)(const float* values, int64_t count, FloatRange& range);
  /// The largest sum of squares of a run's values whose products are sure to fit ByteSums.
  int32_t (*find_square_limit)(const PackedRhs& b);
  /// As Rounding::kTensor.
  void (*round_tensor)(const GemmLhs& a, int64_t rows, const DynamicQuantization& how,
                       int32_t square_limit, const ByteLhs& to);
  void (*multiply_tensor)(const ByteLhs& a, float scale, const PackedRhs& b, const Destination& c,
                          int64_t rows, int64_t columns);
};

/// Rounded rows for tile registers: dense, and with room for whole tiles.
struct LevelRows {
  int8_t* levels;
  int32_t* sums;           ///< one for each row
  const int64_t* offsets;  ///< of each row in `levels`
};

/// As round_tensor and multiply_tensor, for products with many rows.
struct DynamicTileKernels {
  int tile_rows;
  /// Of each column of the first panel.
  void (*sum_codes)(const PackedRhs& b, int32_t* sums);
  void (*round)(const GemmLhs& a, int64_t rows, const DynamicQuantization& how,
                const LevelRows& to);
  void (*multiply)(const LevelRows& a, const DynamicQuantization& how, const PackedRhs& b,
                   const int32_t* code_sums, const Destination& c, int64_t rows, int64_t columns);
};

}  // namespace skiff::cpu
