// The right operand of an int8 GEMM, packed into panels of k-groups.
#pragma once

#include "cpu/gemm/weights.h"
#include "cpu/kernels/int8/kernels.h"

namespace skiff::cpu {

/// A matrix whose depth is `runs` runs of `run` elements, each padded with zeros to whole steps.
/// Packed, it is the corrections of SumStarts, and then each block of columns as in Int8GemmRhs.
struct Int8PanelShape {
  /// Takes k-groups of bytes where the set has them, unless the elements need more than 8 bits, and
  /// the bulk GEMM where it pays for so many `rows` at a time.
  Int8PanelShape(const Int8Kernels& set, bool needs_words, int64_t rows, int64_t runs, int64_t run,
                 int64_t columns);

  int64_t k_groups() const { return runs * run_bytes / kKGroupBytes; }
  int64_t padded(int64_t count) const { return round_up(count, lanes); }
  int64_t blocks() const { return ceil_div(columns, kBlockColumns); }
  /// The columns of the block that starts at `first`.
  Range block(int64_t first) const { return {first, std::min(kBlockColumns, columns - first)}; }
  /// In k-groups, as are the next two.
  int64_t header() const { return round_up(columns, kMaxLanes); }
  int64_t weights() const { return k_groups() * padded(columns); }
  int64_t size() const { return header() + round_up(weights(), kMaxLanes); }
  int64_t weight_bytes() const { return weights() * kKGroupBytes; }
  int64_t tile_rows() const;
  /// One core's time for the GEMM with so many rows, at two instructions in a cycle.
  int64_t cycles(int64_t rows) const {
    const int64_t speedup = bulk != nullptr ? bulk->speedup : 1;
    return rows * (weights() / lanes) * kernels->instructions / (2 * speedup);
  }
  /// Names all of this, for a WeightCache.
  std::string form() const;

  const Int8BulkKernels* bulk;  ///< null unless `kernels` are its own
  const Int8GemmKernels* kernels;
  int64_t lanes;
  int64_t runs;
  int64_t run;
  int64_t run_bytes;
  int64_t columns;
};

/// Packs blocks of columns from int8 elements.
class Int8WeightPacker {
 public:
  Int8WeightPacker(const Int8PanelShape& shape, const MatrixLayout& layout,
                   const IntegerMath& math);

  /// Writes one block's panels, and subtracts what the zero point adds from its corrections.
  void pack(const int8_t* source, Range block, int32_t* panels, int32_t* corrections) const;

 private:
  template <class Element>
  void pack_panel(const int8_t* source, int64_t count, int32_t* panel, int32_t* corrections) const;

  Int8PanelShape shape_;
  std::vector<int64_t> offsets_;  // of each element of a packed column
  int64_t column_stride_;
  int32_t lhs_zero_;
  int32_t own_zero_;
};

/// Matrices of one shape, packed one after another.
struct Int8Weights {
  Int8Weights(Planner& planner, const WeightSource& source, const Int8PanelShape& panel_shape,
              const IntegerMath& math);

  /// For a block of columns. What is prefetched is the block after it, if there is one.
  Int8GemmRhs panels(const Task& task, int64_t matrix, Range block, const int32_t* bias) const;

  Int8PanelShape shape;
  Address address;
};

}  // namespace skiff::cpu
