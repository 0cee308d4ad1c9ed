// The right operand of an int8 product, packed into panels of cells.
#pragma once

#include "cpu/integer_kernels/kernels.h"
#include "cpu/ops/product.h"

namespace skiff::cpu {

/// A matrix whose depth is `runs` runs of `run` elements, each padded with zeros to whole steps.
/// Packed, it is the corrections of SumStarts, and then each block of columns as in CellPanels.
struct CellShape {
  /// Takes cells of bytes where the set has them, unless the elements need more than 8 bits.
  CellShape(const IntegerKernels& set, bool needs_words, int64_t runs, int64_t run,
            int64_t columns);

  int64_t cells() const { return runs * run_bytes / kCellBytes; }
  int64_t padded(int64_t count) const { return round_up(count, lanes); }
  int64_t blocks() const { return ceil_div(columns, kBlockColumns); }
  /// The columns of the block that starts at `first`.
  Range block(int64_t first) const { return {first, std::min(kBlockColumns, columns - first)}; }
  /// In cells, as are the next two.
  int64_t header() const { return round_up(columns, kMaxLanes); }
  int64_t weights() const { return cells() * padded(columns); }
  int64_t size() const { return header() + round_up(weights(), kMaxLanes); }
  int64_t tile_rows() const;
  /// One core's time for the product with so many rows, at two instructions in a cycle.
  int64_t cycles(int64_t rows) const {
    return rows * (weights() / lanes) * kernels->instructions / 2;
  }
  /// Names all of this, for a WeightCache.
  std::string form() const;

  const CellKernels* kernels;
  int64_t lanes;
  int64_t runs;
  int64_t run;
  int64_t run_bytes;
  int64_t columns;
};

/// Packs blocks of columns from int8 elements.
class CellPacker {
 public:
  /// The layout's depth has three axes.
  CellPacker(const CellShape& shape, const MatrixSource& layout, const IntegerMath& math);

  /// Writes one block's panels, and subtracts what the zero point adds from its corrections.
  void pack(const int8_t* source, Range block, int32_t* panels, int32_t* corrections) const;

 private:
  template <class Element>
  void pack_panel(const int8_t* source, int64_t count, int32_t* panel, int32_t* corrections) const;

  CellShape shape_;
  std::vector<int64_t> offsets_;  // of each element of a packed column
  int64_t column_stride_;
  int32_t staged_zero_;
  int32_t own_zero_;
};

/// Matrices of one shape, packed one after another.
struct CellMatrices {
  /// As PackedMatrices, for the right operand of `product`.
  CellMatrices(Planner& planner, const Node& product, const std::string& purpose,
               const CellShape& cell_shape, const MatrixSource& layout, const Grid& batch);

  /// For a block of columns. What is prefetched is the block after it, if there is one.
  CellPanels panels(const Task& task, int64_t matrix, Range block, const int32_t* bias) const;

  CellShape shape;
  Address address;
};

}  // namespace skiff::cpu
