// Constants on the device, in the forms that the kernels read. All go through the WeightCache.
#pragma once

#include "base/file.h"
#include "gpu/target.h"
#include "gpu/view.h"

namespace skiff::gpu {

using SharedConstant = std::shared_ptr<const ConstantBuffer>;

/// The constant weights of a GEMM, and where each lies in their tensor.
struct GemmWeights {
  Tensor weights;
  Tensor bias;  ///< may be false
  AxisRun groups;
  AxisRun outputs;  ///< in one group
  AxisRun inputs;
  AxisRun taps;
  bool groups_share_bias = false;
  /// `weights` is [O,C,3,3], and the runs describe its transform: [16,O,C].
  bool winograd = false;

  /// The bytes of the biases, which come first.
  int64_t start() const;
};

enum class Packing : uint8_t { kFloat, kHalf, kTensorCores };

SharedConstant upload(const GpuTarget& target, Bytes bytes);
/// Dense and row-major.
SharedConstant upload(const GpuTarget& target, const Tensor& tensor);
/// The bytes of several tensors, one after another. They must all live as long as the first.
SharedConstant upload_joined(const GpuTarget& target, std::span<const Tensor> tensors);
/// For kernels/packed_weights.cl, or kernels/gemm/gemm_fragments.cl.
SharedConstant pack_filter(const GpuTarget& target, const GemmWeights& filter, Packing packing);
/// The same for several matrices of one shape, as one with all their outputs.
SharedConstant pack_side_by_side(const GpuTarget& target, const GemmWeights& first,
                                 std::span<const GemmWeights> others, Packing packing);
/// For kernels/int8/int8_gemm.cl: [group][step][output][4 inputs], where a step is a slice of
/// inputs under a tap. After each group's steps come the int32 sums of its outputs' weights.
SharedConstant pack_int8_filter(const GpuTarget& target, const GemmWeights& filter);
/// For kernels/depthwise/depthwise_window.cl, from [C,1,H,W]. These are few, and stay in float.
SharedConstant pack_depthwise(const GpuTarget& target, const Tensor& weights, const Tensor& bias);

/// The largest finite magnitude.
float largest_weight(const GpuTarget& target, const Tensor& weights);

}  // namespace skiff::gpu
