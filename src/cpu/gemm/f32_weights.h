// The right operand of a float GEMM, packed into panels of fp32 or of 16 bits.
#pragma once

#include "cpu/gemm/weights.h"

namespace skiff::cpu {

int64_t cheapest_panel_width(const GemmKernels& gemm, int64_t lanes, int64_t columns);

/// A depth x columns matrix as the kernel wants it. See GemmRhs.
struct PanelShape {
  /// Picks the panel width that wastes least. The left operand comes in runs of `run` floats.
  PanelShape(const F32Kernels& set, int64_t depth, int64_t columns, int64_t run);
  PanelShape() = default;

  /// The same matrix in 16 bits, if the node may have that and it pays; else unchanged.
  PanelShape narrowed(const Planner& planner) const;
  /// For a left operand that may be full of zeros: takes the width at which they can be skipped.
  void expect_zeros(int64_t run);

  int64_t panels() const { return ceil_div(columns, width); }
  int64_t bytes() const { return column_bytes * padded(columns); }
  int64_t padded(int64_t count) const { return width == 1 ? count : round_up(count, lanes); }
  int64_t tile_rows() const;
  /// One core's time for the GEMM with so many rows, if all were in cache.
  int64_t cycles(int64_t rows) const {
    const int64_t speedup = halves != nullptr ? halves->speedup : 1;
    return rows * depth * padded(columns) / (speedup * kernels->lanes);
  }

  /// The packed matrix from the start of `range` on, which is that of a panel.
  GemmRhs columns_of(const std::byte* packed, Range range) const {
    return {reinterpret_cast<const float*>(packed + range.first * column_bytes), width, depth,
            range.end() < columns};
  }

  const F32Kernels* kernels = nullptr;
  const HalfKernels* halves = nullptr;  ///< null for floats
  const GemmKernels* gemm = nullptr;
  int64_t lanes = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t width = 0;
  int64_t column_bytes = 0;  ///< the room for one column
};

/// Matrices of one shape, packed one after another.
struct F32Weights {
  F32Weights(Planner& planner, const WeightSource& source);
  /// Constants are narrowed, so `shape` may differ from `panel_shape`.
  F32Weights(Planner& planner, const WeightSource& source, const PanelShape& panel_shape);

  /// c = a * (the columns `range` of one matrix). The range starts at a panel.
  void multiply(const Task& task, int64_t matrix, const GemmLhs& a, int64_t rows, Range range,
                const Destination& c) const;

  PanelShape shape;
  Address address;
  Grid numbers;  ///< as in WeightSource
  /// A byte for each panel: 1 if all of it is finite and else 0. Absent where no kernel skips
  /// zeros.
  Address finite_marks;
};

/// Whether none is a NaN or an infinity.
bool all_finite(const float* values, int64_t count);

/// Tasks for `batches` GEMMs of `rows` rows, each with a block of rows that stays in L2.
Tiling tile_gemm(const Planner& planner, const PanelShape& shape, int64_t batches, int64_t rows);

}  // namespace skiff::cpu
