// The operators that run on OpenCL.
#pragma once

#include <string>

#include "gpu/device.h"
#include "ir/graph.h"

namespace skiff::opencl {

class Lowering;

struct KernelRow {
  size_t op;  ///< kOpIndex
  /// Why the node cannot run here; empty if it can.
  std::string_view (*refuse)(const Graph&, const Node&);
  /// Whether an operand may be an image: the node then reads it with its lanes on the channels.
  bool (*reads_image)(const Graph&, const Node&, size_t slot);
  void (*lower)(Lowering&, const Node&);
};

/// Null for an operator with no row.
const KernelRow* find_kernel(const Node& node);

/// Why the device cannot run a node; empty if it can.
std::string refusal(const Device& device, const Graph& graph, const Node& node);

// convolution.cpp
void lower_conv(Lowering& lowering, const Node& node);
void lower_conv_transpose(Lowering& lowering, const Node& node);
bool conv_reads_image(const Graph& graph, const Node& node, size_t slot);
// matmul.cpp
void lower_matmul(Lowering& lowering, const Node& node);
/// Whether a Map only scales the left operand of a MatMul, as attention does, which that can do.
bool fuses_into_matmul(Lowering& lowering, const Node& map);
// elementwise.cpp
void lower_map(Lowering& lowering, const Node& node);
// indexing.cpp
void lower_gather(Lowering& lowering, const Node& node);
void lower_scatter(Lowering& lowering, const Node& node);
void lower_top_k(Lowering& lowering, const Node& node);
// sampling.cpp
void lower_pool(Lowering& lowering, const Node& node);
void lower_resize(Lowering& lowering, const Node& node);
bool resize_reads_image(const Graph& graph, const Node& node, size_t slot);
void lower_grid_sample(Lowering& lowering, const Node& node);
void lower_roi_align(Lowering& lowering, const Node& node);
// rows.cpp
void lower_reduce(Lowering& lowering, const Node& node);
bool reduce_reads_image(const Graph& graph, const Node& node, size_t slot);
void lower_softmax(Lowering& lowering, const Node& node);
void lower_norm(Lowering& lowering, const Node& node);
void lower_scan(Lowering& lowering, const Node& node);
// movement.cpp
void lower_reshape(Lowering& lowering, const Node& node);
void lower_view(Lowering& lowering, const Node& node);
void lower_concat(Lowering& lowering, const Node& node);
void lower_pad(Lowering& lowering, const Node& node);

}  // namespace skiff::opencl
