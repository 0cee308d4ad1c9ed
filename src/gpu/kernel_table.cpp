#include "gpu/kernel_table.h"

#include "backend/movement.h"
#include "base/components.h"
#include "base/error.h"

namespace skiff::gpu {
namespace {

constexpr std::string_view kNoInt64 = "the device has no 64-bit integers";

std::string_view any_node(const Graph& /*graph*/, const Node& /*node*/) { return {}; }

std::string_view floats_only(const Graph& graph, const Node& node) {
  const bool floats = graph.dtype(node.inputs[0]) == DType::kFloat32 &&
                      graph.dtype(node.output()) == DType::kFloat32;
  return floats ? "" : "{} computes it only in float";
}

std::string_view float_images_only(const Graph& graph, const Node& node) {
  return graph.shape(node.output()).rank() == 4 ? floats_only(graph, node)
                                                : "{} takes only two spatial axes";
}

bool is_too_large(const Window& window) {
  for (const Shape* list :
       {&window.strides, &window.dilations, &window.pads_begin, &window.pads_end}) {
    constexpr int64_t kMaxWindowStep = 1 << 15;
    for (const int64_t step : *list) {
      if (step > kMaxWindowStep || step < -kMaxWindowStep) return true;
    }
  }
  return window.kernel.elements() > kMaxElements;
}

std::string_view refuse_window(const Graph& graph, const Node& node, const Window& window) {
  if (is_too_large(window)) return "its window is too large for {}";
  return window.rank() <= 3 ? floats_only(graph, node) : "{} takes at most three spatial axes";
}

template <class Windowed>
std::string_view refuse_conv(const Graph& graph, const Node& node) {
  return refuse_window(graph, node, node.as<Windowed>()->window);
}

template <class Windowed>
std::string_view refuse_int8_conv(const Graph& graph, const Node& node) {
  return is_too_large(node.as<Windowed>()->window) ? "its window is too large for {}"
                                                   : refuse_int8_gemm(graph, node);
}

std::string_view refuse_pool(const Graph& graph, const Node& node) {
  return node.as<op::Pool>()->indices ? "{} does not give the positions of the maxima"
                                      : refuse_conv<op::Pool>(graph, node);
}

std::string_view refuse_pad(const Graph& graph, const Node& node) {
  const char* reason = refuses_pad(graph, node);
  return reason != nullptr ? reason : "";
}

std::string_view refuse_scatter(const Graph& /*graph*/, const Node& node) {
  return node.as<op::Scatter>()->reduction == op::Scatter::Reduction::kReplace
             ? ""
             : "{} cannot combine updates in their order";
}

std::string_view refuse_top_k(const Graph& graph, const Node& node) {
  // At worst each element is compared with all others in its row.
  constexpr int64_t kMaxComparisons = int64_t{1} << 32;
  const Shape& input = graph.shape(node.inputs[0]);
  return input.elements() * input[node.as<op::TopK>()->axis] <= kMaxComparisons
             ? ""
             : "its rows are too long for {}'s sort";
}

bool never(const Graph& /*graph*/, const Node& /*node*/, size_t /*slot*/) { return false; }
bool first_operand(const Graph& /*graph*/, const Node& /*node*/, size_t slot) { return slot == 0; }
bool if_result_is_image(const Graph& graph, const Node& node, size_t /*slot*/) {
  return graph.shape(node.output()).rank() == 4;
}

constexpr KernelRow kAllKernels[] = {
    {kOpIndex<op::Conv>, refuse_conv<op::Conv>, conv_reads_image, lower_conv},
    {kOpIndex<op::ConvTranspose>, refuse_conv<op::ConvTranspose>, conv_reads_image,
     lower_conv_transpose},
    {kOpIndex<op::MatMul>, floats_only, never, lower_matmul},
    {kOpIndex<op::PackedMatMul>, refuse_packed, never, lower_packed_products},
    {kOpIndex<op::PackedGather>, refuse_packed, never, lower_packed_gather},
    {kOpIndex<op::Attention>, refuse_cached_attention, never, lower_cached_attention},
    {kOpIndex<op::UpdateCache>, refuse_update_cache, never, lower_update_cache},
    {kOpIndex<op::Pool>, refuse_pool, first_operand, lower_pool},
    {kOpIndex<op::Resize>, any_node, resize_reads_image, lower_resize},
    {kOpIndex<op::GridSample>, float_images_only, first_operand, lower_grid_sample},
    {kOpIndex<op::Reduce>, any_node, reduce_reads_image, lower_reduce},
    {kOpIndex<op::Cumulative>, any_node, never, lower_scan},
    {kOpIndex<op::Softmax>, floats_only, first_operand, lower_softmax},
    {kOpIndex<op::Norm>, floats_only, first_operand, lower_norm},
    {kOpIndex<op::Map>, any_node, if_result_is_image, lower_map},
    {kOpIndex<op::Gather>, any_node, never, lower_gather},
    {kOpIndex<op::Scatter>, refuse_scatter, never, lower_scatter},
    {kOpIndex<op::TopK>, refuse_top_k, never, lower_top_k},
    {kOpIndex<op::RoiAlign>, floats_only, first_operand, lower_roi_align},
    {kOpIndex<op::Reshape>, any_node, never, lower_view},
    {kOpIndex<op::Transpose>, any_node, never, lower_view},
    {kOpIndex<op::Slice>, any_node, never, lower_view},
    {kOpIndex<op::Expand>, any_node, never, lower_view},
    {kOpIndex<op::Concat>, any_node, if_result_is_image, lower_concat},
    {kOpIndex<op::Pad>, refuse_pad, never, lower_pad},
};
constexpr auto kKernels =
    rows_where<kAllKernels, [](const KernelRow& row) { return has_operator(kOps[row.op].name); }>();

/// For the nodes that computes_in_int8() picks.
constexpr KernelRow kAllInt8Kernels[] = {
    {kOpIndex<op::Conv>, refuse_int8_conv<op::Conv>, never, lower_int8_gemm},
    {kOpIndex<op::ConvTranspose>, refuse_int8_conv<op::ConvTranspose>, never, lower_int8_gemm},
    {kOpIndex<op::MatMul>, refuse_int8_gemm, never, lower_int8_gemm},
    {kOpIndex<op::Pool>, refuse_int8_window, never, lower_int8_window},
    {kOpIndex<op::Reduce>, refuse_int8_window, never, lower_int8_window},
    {kOpIndex<op::Resize>, refuse_int8_window, never, lower_int8_window},
    {kOpIndex<op::QuantizedBinary>, any_node, never, lower_int8_map},
    {kOpIndex<op::LookupTable>, any_node, never, lower_int8_map},
    {kOpIndex<op::Quantize>, refuse_quantization, never, lower_quantization},
    {kOpIndex<op::Dequantize>, refuse_quantization, never, lower_quantization},
};
constexpr auto kInt8Kernels = rows_where<kAllInt8Kernels, [](const KernelRow& row) {
  return has_component("int8") && has_operator(kOps[row.op].name);
}>();

bool computes_in_int8(const Graph& graph, const Node& node) {
  const auto* pool = node.as<op::Pool>();
  return integers_of(node.op) != nullptr || node.is<op::QuantizedBinary>() ||
         node.is<op::LookupTable>() || node.is<op::Quantize>() || node.is<op::Dequantize>() ||
         (pool != nullptr && pool->kind == op::Pool::Kind::kMax &&
          graph.dtype(node.output()) == DType::kInt8);
}

/// A composite's operands lie as its parts would want them.
struct CompositeRow {
  std::string_view name;  ///< as in passes/fusion/composites.cpp or decoder/fuse_step.cpp
  bool (*takes)(const GpuTarget&, const Graph&, const Node&);
  void (*lower)(GpuLowering&, const Node&);
  std::string_view needs;  ///< an operator without which a trimmed build has no use for it
};

constexpr CompositeRow kAllComposites[] = {
    {"Attention", takes_attention, lower_attention, "Softmax"},
    {"MaskedAttention", takes_attention, lower_attention, "Softmax"},
    {"SqueezeExcite", takes_squeeze_excite, lower_squeeze_excite},
    {"PackedProducts", takes_packed_products, lower_packed_products, "PackedMatMul"},
    {"CachedAttention", takes_cached_attention, lower_cached_attention, "Attention"},
};
constexpr auto kComposites = rows_where<kAllComposites, [](const CompositeRow& row) {
  return row.needs.empty() || has_operator(row.needs);
}>();

const CompositeRow* find_composite(const Node& node) {
  for (const CompositeRow& row : kComposites) {
    if (row.name == node.as<op::Composite>()->name) return &row;
  }
  return nullptr;
}

std::string_view refuse_dtype(const DeviceSpec& device, DType dtype) {
  if (dtype == DType::kFloat64) return "{} does not compute in float64";
  return size_of(dtype) == 8 && !device.has_int64 ? kNoInt64 : "";
}

/// Whether the node's kernel computes with `long`, whatever the types of its tensors.
bool counts_in_int64(const Graph& graph, const Node& node) {
  if (computes_in_int8(graph, node)) return true;
  if (const auto* pool = node.as<op::Pool>()) return pool->adaptive;
  if (node.is<op::Reduce>()) return !is_float(graph.dtype(node.inputs[0]));
  return node.is<op::Gather>() || node.is<op::Scatter>() || node.is<op::RoiAlign>() ||
         node.is<op::PackedGather>() || node.is<op::Attention>() || node.is<op::UpdateCache>();
}

std::string_view refuse_term(const DeviceSpec& device, const Expr& expr, const Term& term) {
  // A float becomes any integer by way of the widest.
  const bool truncates = term.fn == Fn::kCast && is_float(expr.terms[term.args[0]].dtype) &&
                         !is_float(term.dtype) && term.dtype != DType::kBool;
  return refuse_dtype(device, truncates ? DType::kInt64 : term.dtype);
}

std::string_view refuse_tensor(const DeviceSpec& device, const Type& type, bool may_be_empty,
                               int64_t most_elements = kMaxElements) {
  const int64_t elements = type.shape.elements();
  if (elements == 0 && !may_be_empty) return "it has an empty operand";
  if (elements > most_elements || type.bytes() > device.max_buffer_bytes) {
    return "a tensor is larger than the device's buffers can be";
  }
  return refuse_dtype(device, type.dtype);
}

}  // namespace

const KernelRow* find_kernel(const Graph& graph, const Node& node) {
  using Rows = std::span<const KernelRow>;
  for (const KernelRow& row : computes_in_int8(graph, node) ? Rows(kInt8Kernels) : Rows(kKernels)) {
    if (row.op == node.op.index()) return &row;
  }
  return nullptr;
}

bool takes_composite(const GpuTarget& target, const Graph& graph, const Node& composite) {
  const CompositeRow* row = find_composite(composite);
  return row != nullptr && row->takes(target, graph, composite);
}

void lower_node(GpuLowering& lowering, const Node& node) {
  if (node.is<op::Composite>()) return find_composite(node)->lower(lowering, node);
  find_kernel(lowering.graph, node)->lower(lowering, node);
}

std::string refusal(const DeviceSpec& device, const Graph& graph, const Node& node) {
  const KernelRow* row = find_kernel(graph, node);
  if (row == nullptr) return skiff::format("{} has no {} kernel", device.api, info(node.op).name);
  std::string_view cause = !device.has_int64 && counts_in_int64(graph, node) ? kNoInt64 : "";
  for (const ValueId id : node.outputs) {
    if (cause.empty()) cause = refuse_tensor(device, graph.type(id), false);
  }
  for (size_t slot = 0; slot < node.inputs.size() && cause.empty(); ++slot) {
    if (!node.has(slot) || info(node.op).is_shape_operand(slot)) continue;
    const Type& type = graph.type(node.inputs[slot]);
    const bool is_packed =
        packed_matrix_of(node.op) != nullptr && slot == (node.is<op::PackedGather>() ? 0 : 1);
    cause = refuse_tensor(device, type, node.is<op::Concat>() || node.is<op::Pad>(),
                          is_packed ? INT32_MAX : kMaxElements);
  }
  const Expr* expr = node.is<op::Map>() ? &node.as<op::Map>()->expr : epilogue_of(node.op);
  for (size_t i = 0; expr != nullptr && i < expr->terms.size() && cause.empty(); ++i) {
    cause = refuse_term(device, *expr, expr->terms[i]);
  }
  return skiff::format(cause.empty() ? row->refuse(graph, node) : cause, device.api);
}

}  // namespace skiff::gpu
