// Sums of products over channels and taps, which is what Conv, ConvTranspose and MatMul all are.
// Their lowerings describe an ImplicitGemm, and kernels/gemm/gemm.cl computes it.
#pragma once

#include "gpu/gemm_tiles.h"
#include "gpu/lowering.h"
#include "gpu/rewrite/node_kinds.h"

namespace skiff::gpu {

/// A depthwise convolution, as kernels/depthwise/depthwise_window.cl needs it.
struct DepthwiseLayer {
  Window window;
  Storage* filters = nullptr;
  Shape input_shape;
  BoundExpr activation;

  void describe(KernelSource& source, int64_t columns) const;
};

/// A normalisation along the input's channels, as kernels/gemm/gemm_norm.cl needs it.
struct NormLayer {
  op::Norm norm;
  BoundExpr affine;
  std::optional<Accessor> kept;  ///< where its result goes, if other nodes read that too
};

/// Coordinate n of the input and the output counts the groups within the images, and their lanes
/// are one group's channels.
struct ImplicitGemm {
  GemmShape size;
  Accessor input;
  Accessor output;
  BoundExpr epilogue;

  /// Without `output_shape` the GEMM is flat: n is the group, and x the pixel.
  std::optional<Shape> output_shape;
  Shape input_shape;
  std::optional<Window> window;
  bool transposed = false;

  /// At most one layer in front, through which `input` is read.
  std::optional<DepthwiseLayer> depthwise;
  std::optional<BoundExpr> gate;
  std::optional<NormLayer> norm;
  /// For a flat GEMM, the pixel of the input that each one of the output reads, in int32.
  Storage* row_numbers = nullptr;

  std::vector<const Node*> fused;  ///< the other nodes that it computes
};

/// How a node's constant weights are kept, when its input lies in `input`.
Packing choose_packing(const GpuLowering& lowering, const Node& node, const Tensor& weights,
                       const Storage& input);

/// With constant weights. Those of `siblings`, which are matrices like `filter`, give further
/// outputs.
void add_gemm(GpuLowering& lowering, const Node& node, ImplicitGemm gemm, const GemmWeights& filter,
              std::span<const GemmWeights> siblings = {});

/// With weights that are read as they lie, such as those computed at run time. Their n is the
/// group, y the tap, x the input and the lanes the output; the n of the bias is the group too.
void add_gemm(GpuLowering& lowering, const Node& node, ImplicitGemm gemm, const Accessor& weights,
              const std::optional<Accessor>& bias);

/// The constant bias, or a false tensor.
Tensor bias_of(const Graph& graph, const Node& node);

/// A Map's expression or a GEMM's epilogue. `see` gets each operand, broadcast to the result.
BoundExpr function_of(GpuLowering& lowering, const Node& node,
                      const std::function<Accessor(const GpuView&)>& see);
/// A Map's expression as the epilogue of the kernel that computes its operand `own`.
BoundExpr as_epilogue(GpuLowering& lowering, const Node& map, ValueId own,
                      const std::function<Accessor(const GpuView&)>& see);
/// A Norm's scale and bias as an epilogue.
BoundExpr affine_of(GpuLowering& lowering, const Node& norm,
                    const std::function<Accessor(const GpuView&)>& see);

}  // namespace skiff::gpu
