// Sums of products over channels and taps, which is what Conv, ConvTranspose and MatMul all are.
// Their lowerings describe a Product, and kernels/product.cl computes it.
#pragma once

#include "gpu/lowering.h"
#include "gpu/product_tiles.h"

namespace skiff::opencl {

/// A depthwise convolution, as kernels/depthwise_window.cl needs it.
struct Depthwise {
  Window window;
  Store* filters = nullptr;
  Shape input_shape;
  Function activation;

  void describe(KernelSource& source, int64_t columns) const;
};

/// Coordinate n of the input and the output counts the groups within the images, and their lanes
/// are one group's channels.
struct Product {
  ProductSize size;
  Access input;
  Access output;
  Function epilogue;

  /// Without `output_shape` the product is flat: n is the group, and x the pixel.
  std::optional<Shape> output_shape;
  Shape input_shape;
  std::optional<Window> window;
  bool transposed = false;

  /// At most one layer in front, through which `input` is read.
  std::optional<Depthwise> depthwise;
  std::optional<Function> gate;
};

/// How a node's constant weights are kept, when its input lies in `input`.
Packing choose_packing(const Lowering& lowering, const Node& node, const Tensor& weights,
                       const Store& input);

/// With constant weights.
void add_product(Lowering& lowering, const Node& node, Product product, const Filter& filter,
                 const Node* fused = nullptr);

/// With weights that are read as they lie, such as those computed at run time. Their n is the
/// group, y the tap, x the input and the lanes the output; the n of the bias is the group too.
void add_product(Lowering& lowering, const Node& node, Product product, const Access& weights,
                 const std::optional<Access>& bias, const Node* fused = nullptr);

/// Whether the node's weights and its bias are constants.
bool has_constant_weights(const Graph& graph, const Node& node);
/// The constant bias, or a false tensor.
Tensor bias_of(const Graph& graph, const Node& node);

/// A Map's expression or a product's epilogue. `see` gets each operand, broadcast to the result.
Function function_of(Lowering& lowering, const Node& node,
                     const std::function<Access(const View&)>& see);

}  // namespace skiff::opencl
