// What follows the sums of an int8 GEMM: their requantisation or their float epilogue, and then the
// element-wise nodes after it, each on a block that is still in L1.
#pragma once

#include <vector>

#include "cpu/gemm/f32_output.h"
#include "cpu/kernels/int8/kernels.h"
#include "cpu/tiling.h"

namespace skiff::cpu {

/// The rows in a block of sums. 48 is whole tiles on every set, and a block may be a third taller.
inline constexpr int64_t kSumRows = 48;

/// A Conv, ConvTranspose or MatMul, and in int8 the nodes that are computed with it.
struct GemmChain {
  /// The chain that ends at `last`. Its `gemm` is null if there is none.
  GemmChain(const Planner& planner, const Node& last);

  const IntegerMath& math() const { return *integers_of(gemm->op); }

  /// The Quantize before a convolution of a few channels, or null.
  const Node* quantize = nullptr;
  const Node* gemm = nullptr;
  /// LookupTable, QuantizedBinary and Quantize nodes, each of which is the only reader of the one
  /// before.
  std::vector<const Node*> followers;
};

class Int8Output {
 public:
  /// For areas of up to `most_elements`.
  Int8Output(Planner& planner, const GemmChain& chain, const Folding& folding,
             int64_t most_elements);

  bool gives_floats() const { return gives_floats_; }
  /// From a column on. For a result in floats, the scales are plain factors.
  ColumnScales scales(int64_t column) const {
    return {&scales_[column], shifts_early_ ? &early_shifts_[column] : nullptr, bounds_};
  }
  /// From a column on; null if there is none.
  const int32_t* bias(const Task& task, int64_t column) const {
    return bias_ ? task.at<int32_t>(bias_) + column : nullptr;
  }

  /// Whether the first follower can be an Int8Addend, for areas that start at whole vectors.
  bool starts_with_addend(int64_t group_columns) const;
  Int8Addend addend(const Task& task, const Area& area) const {
    const Follower& first = followers_.front();
    return {&first.binary, {first.operand.at<int8_t>(task, area), first.operand.row_stride}};
  }

  /// Where a kernel is to write the GEMM's own result for an area: int8 or floats, as the node has.
  /// It may have `done` the first followers too.
  template <class T>
  PatchOf<T> place(const Task& task, const Area& area, size_t done = 0) const {
    if (followers_.size() == done) return patch_of<T>(task, grid_, area);
    return {reinterpret_cast<T*>(task.at(spare_)), area.columns.count, area.rows.count,
            area.columns.count};
  }
  /// Computes all that comes after it.
  void follow(const Task& task, const Area& area, size_t done = 0) const;
  /// Both, from sums.
  void finish(const Task& task, const Area& area, int32_t* sums, int64_t stride) const;

 private:
  struct Follower {
    enum Kind : uint8_t { kLut, kBinary, kQuantize } kind;
    Grid operand;  // the table, or the other tensor
    BinaryParams binary;
    QuantizeParams quantization;
  };

  const Int8Kernels* kernels_;
  bool gives_floats_;
  bool shifts_early_ = false;
  QuantizedBounds bounds_;
  std::vector<float> scales_;
  std::vector<int32_t> early_shifts_;
  Scratch<int8_t> spare_;  // an area in floats, if the GEMM gives those, and then in int8
  Address bias_;
  Epilogue epilogue_;
  std::vector<Follower> followers_;
  Grid grid_;
};

}  // namespace skiff::cpu
