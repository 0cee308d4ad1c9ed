#include "cpu/kernel_table.h"

#include "backend/movement.h"
#include "base/components.h"
#include "base/error.h"
#include "cpu/attention/attention.h"
#include "cpu/plan_functions.h"

namespace skiff::cpu {
namespace {

/// The element types that a row computes on. Its first operand decides, but for a conversion from
/// or to int8, and for a product that rounds it.
enum class Precision : uint8_t { kFloat32, kInt8, kAny };

struct Row {
  size_t op;
  Precision precision;
  RefusesNode* refuses;  ///< a row without one takes all
  PlansNode* make;
  MatchesFusion* absorbs = nullptr;
  /// Another operator, without which a trimmed build drops the row: one that a fusion absorbs, or
  /// one that comes with the models that gain from it.
  const char* needs = nullptr;
};

using enum Precision;

/// The first row that takes a node plans it. Fusions come first, and then the rows of each operator
/// together.
constexpr Row kAllRows[] = {
    {kOpIndex<op::Conv>, kFloat32, nullptr, plan_inverted_residual, match_inverted_residual},
    {kOpIndex<op::Conv>, kFloat32, nullptr, plan_map_and_pointwise, match_map_and_pointwise, "Map"},
    {kOpIndex<op::Map>, kAny, nullptr, plan_resize_and_map, match_resize_and_map, "Resize"},
    {kOpIndex<op::Conv>, kInt8, nullptr, plan_int8_chain, match_int8_chain},
    {kOpIndex<op::QuantizedBinary>, kInt8, nullptr, plan_int8_chain, match_int8_chain},
    {kOpIndex<op::LookupTable>, kInt8, nullptr, plan_int8_chain, match_int8_chain},
    {kOpIndex<op::Quantize>, kInt8, nullptr, plan_int8_chain, match_int8_chain},

    {kOpIndex<op::Conv>, kFloat32, refuses_convolution, plan_f32_convolution},
    {kOpIndex<op::Conv>, kInt8, refuses_convolution, plan_int8_convolution},
    {kOpIndex<op::ConvTranspose>, kFloat32, refuses_conv_transpose, plan_f32_conv_transpose},
    {kOpIndex<op::ConvTranspose>, kInt8, refuses_conv_transpose, plan_int8_conv_transpose},
    {kOpIndex<op::MatMul>, kFloat32, refuses_epilogue, plan_f32_matmul},
    {kOpIndex<op::MatMul>, kInt8, refuses_epilogue, plan_int8_matmul},
    {kOpIndex<op::PackedMatMul>, kFloat32, refuses_packed_matmul, plan_f32_packed_matmul},
    {kOpIndex<op::PackedMatMul>, kInt8, refuses_packed_matmul, plan_int8_packed_matmul},
    {kOpIndex<op::PackedGather>, kAny, refuses_indices, plan_packed_gather},
    {kOpIndex<op::Pool>, kFloat32, refuses_pool, plan_f32_pool},
    {kOpIndex<op::Pool>, kInt8, refuses_pool, plan_int8_pool},
    {kOpIndex<op::Resize>, kFloat32, refuses_resize, plan_f32_resize},
    {kOpIndex<op::Resize>, kInt8, refuses_resize, plan_int8_resize},
    {kOpIndex<op::GridSample>, kFloat32, refuses_grid_sample, plan_grid_sample},
    {kOpIndex<op::RoiAlign>, kFloat32, refuses_roi_align, plan_roi_align},
    {kOpIndex<op::Cumulative>, kAny, refuses_running_total, plan_cumulative},
    {kOpIndex<op::Reduce>, kAny, refuses_running_total, plan_running_reduce, nullptr, "Gather"},
    {kOpIndex<op::Reduce>, kFloat32, refuses_reduce, plan_f32_reduce},
    {kOpIndex<op::Reduce>, kInt8, refuses_reduce, plan_int8_reduce},
    {kOpIndex<op::Attention>, kFloat32, refuses_attention, plan_attention},
    {kOpIndex<op::Softmax>, kFloat32, nullptr, plan_softmax},
    {kOpIndex<op::Norm>, kFloat32, nullptr, plan_norm},
    {kOpIndex<op::Rnn>, kFloat32, refuses_rnn, plan_rnn},
    {kOpIndex<op::QuantizedBinary>, kInt8, nullptr, plan_int8_binary},
    {kOpIndex<op::LookupTable>, kInt8, nullptr, plan_int8_lut},
    {kOpIndex<op::Quantize>, kInt8, refuses_quantization, plan_quantize},
    {kOpIndex<op::Dequantize>, kInt8, refuses_quantization, plan_dequantize},
    {kOpIndex<op::Map>, kAny, refuses_map, plan_map},
    {kOpIndex<op::Map>, kAny, refuses_wide_map, plan_wide_map, nullptr, "Gather"},
    {kOpIndex<op::Gather>, kAny, refuses_indices, plan_gather},
    {kOpIndex<op::Scatter>, kAny, refuses_scatter, plan_scatter},
    {kOpIndex<op::TopK>, kFloat32, refuses_top_k, plan_top_k},
    {kOpIndex<op::Reshape>, kAny, nullptr, plan_view},
    {kOpIndex<op::Transpose>, kAny, nullptr, plan_view},
    {kOpIndex<op::Slice>, kAny, nullptr, plan_view},
    {kOpIndex<op::Expand>, kAny, nullptr, plan_view},
    {kOpIndex<op::Concat>, kAny, nullptr, plan_concat},
    {kOpIndex<op::Pad>, kAny, refuses_pad, plan_pad},
};

struct CompositeRow {
  std::string_view name;  ///< as in passes/fusion/composites.cpp
  DType dtype;            ///< of its first operand
  PlansNode* make;
  std::string_view needs;  ///< an operator among its parts, without which a trimmed build drops it
};

constexpr CompositeRow kAllComposites[] = {
    {"Attention", DType::kFloat32, plan_attention_composite, "Softmax"},
    {"ChannelShuffle", DType::kFloat32, plan_f32_shuffle, "Transpose"},
    {"ChannelShuffle", DType::kInt8, plan_int8_shuffle, "Transpose"},
};
constexpr auto kComposites = rows_where<kAllComposites, [](const CompositeRow& row) {
  return has_operator(row.needs) && (row.dtype != DType::kInt8 || has_component("int8"));
}>();

constexpr bool is_built_row(const Row& row) {
  return has_operator(kOps[row.op].name) && (row.precision != kInt8 || has_component("int8")) &&
         (row.needs == nullptr || has_operator(row.needs));
}
constexpr auto kTable = rows_where<kAllRows, is_built_row>();

bool has_precision(const Row& row, const Graph& graph, const Node& node) {
  if (row.precision == kAny || node.is<op::Quantize>() || node.is<op::Dequantize>()) return true;
  if (node.is<op::PackedMatMul>()) return rounds_input(node.op) == (row.precision == kInt8);
  return graph.dtype(node.inputs[0]) == (row.precision == kInt8 ? DType::kInt8 : DType::kFloat32);
}

bool has_empty_operand(const Graph& graph, const Node& node) {
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    if (!node.has(slot) || info(node.op).is_shape_operand(slot)) continue;
    if (graph.shape(node.inputs[slot]).elements() == 0) return true;
  }
  return false;
}

}  // namespace

std::string find_refusal(const Graph& graph, const Node& node) {
  const std::string_view name = info(node.op).name;
  const char* reason = "";
  bool known = false;
  for (const Row& row : kTable) {
    if (row.op != node.op.index() || row.absorbs != nullptr) continue;
    known = true;
    if (!has_precision(row, graph, node)) continue;
    if (!node.is<op::Concat>() && has_empty_operand(graph, node)) return "an operand is empty";
    reason = row.refuses != nullptr ? row.refuses(graph, node) : nullptr;
    if (reason == nullptr) return {};
  }
  if (!known) return skiff::format("no CPU kernel for {}", name);
  if (*reason == 0) {
    return skiff::format("no CPU kernel for {} of {}", name, graph.dtype(node.inputs[0]));
  }
  return reason;
}

PlansNode* find_composite_kernel(const Graph& graph, const Node& node) {
  const std::string_view name = node.as<op::Composite>()->name;
  for (const CompositeRow& row : kComposites) {
    if (row.name == name && row.dtype == graph.dtype(node.inputs[0])) return row.make;
  }
  return nullptr;
}

void find_branches_if_built(Layers& layers, std::span<const Step> steps, int threads, int lanes) {
  constexpr bool kIsBuilt = has_operator("Concat");
  if (kIsBuilt) find_branches(layers, steps, threads, lanes);
}

bool attend_if_built(Resources& resources, const op::Attention& attention,
                     std::span<const Tensor> operands, Tensor& result) {
  constexpr bool kIsBuilt = has_operator("Attention");
  return kIsBuilt && attend(resources, attention, operands, result);
}

std::vector<KernelChoice> choose_kernels(const Planner& planner) {
  const std::vector<Node>& nodes = planner.graph.nodes;
  std::vector<KernelChoice> choices(nodes.size());
  std::vector<uint8_t> absorbed(nodes.size());
  // Backwards, since a fusion is planned at its last node, when all its operands exist.
  for (size_t index = nodes.size(); index-- > 0;) {
    const Node& node = nodes[index];
    KernelChoice& choice = choices[index];
    if (absorbed[index] != 0) continue;
    if (node.is<op::Composite>()) choice.make = find_composite_kernel(planner.graph, node);
    for (const Row& row : kTable) {
      if (row.op != node.op.index() || !has_precision(row, planner.graph, node)) continue;
      // The node is supported, so only a row with another for the same operator after it can
      // refuse.
      const bool is_last = &row == &kTable.back() || (&row)[1].op != row.op;
      if (!is_last && row.refuses != nullptr && row.refuses(planner.graph, node) != nullptr)
        continue;
      if (row.absorbs != nullptr) choice.absorbed = row.absorbs(planner, node);
      if (row.absorbs != nullptr && choice.absorbed.empty()) continue;
      choice.make = row.make;
      break;
    }
    assert(choice.make != nullptr);
    for (const Node* other : choice.absorbed) absorbed[other - nodes.data()] = 1;
  }
  return choices;
}

}  // namespace skiff::cpu
