// What follows the sums of an int8 product: their rescaling or their float epilogue, and then the
// element-wise nodes after it, each on a block that is still in L1.
#pragma once

#include <memory>
#include <vector>

#include "cpu/integer_kernels/kernels.h"
#include "cpu/ops/epilogue.h"

namespace skiff::cpu {

/// An int8 Conv, ConvTranspose or MatMul, and the nodes that are computed with it.
struct IntegerChain {
  /// The chain that ends at `last`. Its product is null if there is none.
  IntegerChain(const Region& region, const Node& last);

  const Node& last() const { return followers.empty() ? *product : *followers.back(); }

  /// The Quantize before a convolution of a few channels, or null.
  const Node* quantize = nullptr;
  const Node* product = nullptr;
  /// LookupTable, QuantizedBinary and Quantize nodes, each of which is the only reader of the one
  /// before.
  std::vector<const Node*> followers;
};

class IntegerOutput {
 public:
  IntegerOutput(Planner& planner, const IntegerChain& chain, const Folding& folding);

  /// One for each column, and padded to whole vectors.
  struct Columns {
    std::vector<float> factors;  ///< for bytes, FixedPointMultiplier::after_early_shift()
    std::vector<int32_t> early_shifts;
  };
  const Columns& columns() const { return *columns_; }
  /// From a column on; null if there is none.
  const int32_t* bias(const Task& task, int64_t column) const {
    return bias_ ? task.at<int32_t>(bias_) + column : nullptr;
  }

  /// The product's own result for an area, in bytes or floats.
  struct Place {
    void* data;
    int64_t stride;
  };
  /// Where a kernel is to write it. `spare` has room for the area in both floats and bytes.
  Place place(const Task& task, const Area& area, void* spare) const;
  /// Computes all that comes after it.
  void follow(const Task& task, const Area& area, void* spare) const;
  /// Both, from sums.
  void finish(const Task& task, const Area& area, int32_t* sums, int64_t stride, void* spare) const;
  static constexpr int64_t spare_bytes(int64_t elements) { return 5 * elements; }

 private:
  struct Follower {
    enum Kind : uint8_t { kLookup, kCombine, kQuantize } kind;
    Grid operand;  // the table, or the other tensor
    Combination combination;
    Quantization quantization;
  };

  const IntegerKernels* kernels_;
  bool gives_floats_;
  QuantizedBounds levels_;
  std::shared_ptr<const Columns> columns_;
  Address bias_;
  Epilogue epilogue_;
  std::vector<Follower> followers_;
  Grid grid_;
};

}  // namespace skiff::cpu
