// The right operand of a GEMM, packed into panels, and the cutting of a product into tasks.
#pragma once

#include "cpu/half_kernels/kernels.h"
#include "cpu/ops/tiling.h"
#include "cpu/planner.h"

namespace skiff::cpu {

/// A depth x columns matrix as the kernel wants it. See Panels.
struct PanelShape {
  /// Picks the panel width that wastes least. The left operand comes in runs of `run` floats.
  PanelShape(const Kernels& set, int64_t depth, int64_t columns, int64_t run);
  PanelShape() = default;

  /// The same matrix in 16 bits, if the node may have that and it pays; else unchanged.
  PanelShape narrowed(const Planner& planner) const;
  /// For a left operand that may be full of zeros: takes the width at which they can be skipped.
  void expect_zeros(int64_t run);

  int64_t panels() const { return ceil_div(columns, width); }
  int64_t floats() const { return column_floats * padded(columns); }
  int64_t padded(int64_t count) const { return width == 1 ? count : round_up(count, lanes); }
  int64_t tile_rows() const;
  /// One core's time for the product with so many rows, if all were in cache.
  int64_t cycles(int64_t rows) const { return rows * floats() / kernels->lanes; }

  /// The packed matrix from the start of `range` on, which is that of a panel.
  Panels columns_of(const float* packed, Range range) const {
    return {packed + range.first * column_floats, width, column_floats, range.end() < columns};
  }

  const Kernels* kernels = nullptr;
  const HalfKernels* halves = nullptr;  ///< null for floats
  const GemmKernels* gemm = nullptr;
  int64_t lanes = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t width = 0;
  int64_t column_floats = 0;  ///< the room for one column
};

/// Where a matrix lies in its operand. The depth may run through several axes.
struct MatrixSource {
  Shape depth_sizes;
  Shape depth_strides;
  int64_t column_stride = 1;
  int64_t offset = 0;
};

void pack_panel(const PanelShape& shape, int64_t panel, const float* source,
                const MatrixSource& layout, float* packed);

/// Matrices of one shape, packed one after another.
struct PackedMatrices {
  /// `batch` gives each matrix's offset in the operand. `purpose` names the order of the depth.
  /// Constants are narrowed, so `shape` may differ from `panel_shape`.
  PackedMatrices(Planner& planner, ValueId id, const char* purpose, const PanelShape& panel_shape,
                 const MatrixSource& layout, const Grid& batch = {});

  /// c = a * (the columns `range` of one matrix). The range starts at a panel.
  void multiply(const Task& task, int64_t matrix, const LeftRows& a, int64_t rows, Range range,
                const Destination& c) const;

  PanelShape shape;
  Address address;
  /// For each panel, 1 if all of it is finite and else 0. Absent where no kernel skips zeros.
  Address finite_marks;
};

/// Whether none is a NaN or an infinity.
bool all_finite(const float* values, int64_t count);

/// The weights that stay in L2 from one task to the next. Here and below, weights count 4 bytes.
inline constexpr int64_t kCachedWeights = 80 << 10;

/// Cuts a tiling further for the threads. `cycles` and `weights` are those of one of its batch.
void share_product(const Planner& planner, Tiling& tiling, int64_t cycles, int64_t weights);

/// A core streams about one weight in a cycle from beyond L2, and prefetching hides most of the
/// shorter activity.
double overlapped_cycles(int64_t arithmetic, int64_t streamed);

/// Tasks for `batches` products of `rows` rows, each with a block of rows that stays in L2.
Tiling tile_product(const Planner& planner, const PanelShape& shape, int64_t batches, int64_t rows);

}  // namespace skiff::cpu
