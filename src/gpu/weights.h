// Constants on the device, in the forms that the kernels read. All go through the WeightCache.
#pragma once

#include "base/file.h"
#include "gpu/target.h"
#include "gpu/view.h"

namespace skiff::opencl {

using Constant = std::shared_ptr<const ConstantBuffer>;

/// The constant weights of a product, and where each lies in their tensor.
struct Filter {
  Tensor weights;
  Tensor bias;  ///< may be false
  Run groups;
  Run outputs;  ///< in one group
  Run inputs;
  Run taps;
  bool groups_share_bias = false;
  /// `weights` is [O,C,3,3], and the runs describe its transform: [16,O,C].
  bool winograd = false;

  /// The bytes of the biases, which come first.
  int64_t start() const;
};

enum class Packing : uint8_t { kFloat, kHalf, kTensorCores };

Constant upload(const Target& target, Bytes bytes);
/// Dense and row-major.
Constant upload(const Target& target, const Tensor& tensor);
/// For kernels/packed_weights.cl, or kernels/product_tensor_cores.cl.
Constant pack_filter(const Target& target, const Filter& filter, Packing packing);
/// For kernels/depthwise_window.cl, from [C,1,H,W]. These are few, and stay in float.
Constant pack_depthwise(const Target& target, const Tensor& weights, const Tensor& bias);

/// The largest finite magnitude.
float largest_weight(const Target& target, const Tensor& weights);

}  // namespace skiff::opencl
