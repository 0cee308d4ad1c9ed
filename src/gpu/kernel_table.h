// The operators that run on a GPU. Their lowerings are in ops/.
#pragma once

#include <string>

#include "gpu/target.h"
#include "ir/graph.h"

namespace skiff::gpu {

class GpuLowering;

/// Kernels count in int, and padding may multiply a tensor's elements by four.
inline constexpr int64_t kMaxElements = int64_t{1} << 28;

struct KernelRow {
  size_t op;  ///< kOpIndex
  /// Why the node cannot run here, with {} for DeviceSpec::api; empty if it can.
  std::string_view (*refuse)(const Graph&, const Node&);
  /// Whether an operand may be an image: the node then reads it with its lanes on the channels.
  bool (*reads_image)(const Graph&, const Node&, size_t slot);
  void (*lower)(GpuLowering&, const Node&);
};

/// Null for an operator with no row.
const KernelRow* find_kernel(const Graph& graph, const Node& node);

/// Why the device cannot run a node; empty if it can.
std::string refusal(const DeviceSpec& device, const Graph& graph, const Node& node);

/// Whether the device has a kernel for the whole of an op::Composite.
bool takes_composite(const GpuTarget& target, const Graph& graph, const Node& composite);

/// Adds the dispatches of any node that the device takes.
void lower_node(GpuLowering& lowering, const Node& node);

// squeeze_excite.cpp
bool takes_squeeze_excite(const GpuTarget& target, const Graph& graph, const Node& composite);
void lower_squeeze_excite(GpuLowering& lowering, const Node& composite);
// attention.cpp
bool takes_attention(const GpuTarget& target, const Graph& graph, const Node& composite);
void lower_attention(GpuLowering& lowering, const Node& composite);
/// Whether a Map only scales an attention's queries or keys, which that can do.
bool fuses_into_attention(GpuLowering& lowering, const Node& map);
// convolution.cpp
void lower_conv(GpuLowering& lowering, const Node& node);
void lower_conv_transpose(GpuLowering& lowering, const Node& node);
bool conv_reads_image(const Graph& graph, const Node& node, size_t slot);
// matmul.cpp
void lower_matmul(GpuLowering& lowering, const Node& node);
/// Whether a Map only scales the left operand of a MatMul, as attention does, which that can do.
bool fuses_into_matmul(GpuLowering& lowering, const Node& map);
/// Whether a Norm is best computed by the dense layer that reads it first.
bool norm_fuses_into_matmul(GpuLowering& lowering, const Node& norm);
/// Whether a Gather picks known rows for a dense layer, or for the Norm in front of one.
bool gather_fuses_into_matmul(GpuLowering& lowering, const Node& gather);
// packed.cpp
std::string_view refuse_packed(const Graph& graph, const Node& node);
bool takes_packed_products(const GpuTarget& target, const Graph& graph, const Node& composite);
/// A PackedMatMul, or a composite of them.
void lower_packed_products(GpuLowering& lowering, const Node& node);
void lower_packed_gather(GpuLowering& lowering, const Node& node);
// int8_gemm.cpp
std::string_view refuse_int8_gemm(const Graph& graph, const Node& node);
void lower_int8_gemm(GpuLowering& lowering, const Node& node);
// int8_window.cpp
std::string_view refuse_int8_window(const Graph& graph, const Node& node);
void lower_int8_window(GpuLowering& lowering, const Node& node);
// int8.cpp
std::string_view refuse_quantization(const Graph& graph, const Node& node);
void lower_quantization(GpuLowering& lowering, const Node& node);
void lower_int8_map(GpuLowering& lowering, const Node& node);
// cached_attention.cpp
std::string_view refuse_cached_attention(const Graph& graph, const Node& node);
std::string_view refuse_update_cache(const Graph& graph, const Node& node);
bool takes_cached_attention(const GpuTarget& target, const Graph& graph, const Node& composite);
/// An Attention, or a composite that ends in one.
void lower_cached_attention(GpuLowering& lowering, const Node& node);
void lower_update_cache(GpuLowering& lowering, const Node& node);
// elementwise.cpp
void lower_map(GpuLowering& lowering, const Node& node);
// indexing.cpp
void lower_gather(GpuLowering& lowering, const Node& node);
void lower_scatter(GpuLowering& lowering, const Node& node);
void lower_top_k(GpuLowering& lowering, const Node& node);
// sampling.cpp
void lower_pool(GpuLowering& lowering, const Node& node);
/// With the Map, if any, for which it was deferred.
void add_pool(GpuLowering& lowering, const Node& node, const Node* map);
void lower_resize(GpuLowering& lowering, const Node& node);
bool resize_reads_image(const Graph& graph, const Node& node, size_t slot);
void lower_grid_sample(GpuLowering& lowering, const Node& node);
void lower_roi_align(GpuLowering& lowering, const Node& node);
// along_axes.cpp
void lower_reduce(GpuLowering& lowering, const Node& node);
bool reduce_reads_image(const Graph& graph, const Node& node, size_t slot);
void lower_softmax(GpuLowering& lowering, const Node& node);
void lower_norm(GpuLowering& lowering, const Node& node);
void lower_scan(GpuLowering& lowering, const Node& node);
// movement.cpp
void lower_view(GpuLowering& lowering, const Node& node);
void lower_concat(GpuLowering& lowering, const Node& node);
void lower_pad(GpuLowering& lowering, const Node& node);

}  // namespace skiff::gpu
