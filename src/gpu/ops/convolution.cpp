#include "gpu/ops/convolution.h"

#include <utility>

#include "gpu/kernel_table.h"

namespace skiff::gpu {
namespace {

/// Stands for the pixels of a free shape, in a choice that must not depend on them.
constexpr int64_t kTypicalPixels = 1024;

int64_t groups_of(const Node& node) {
  return node.is<op::Conv>() ? node.as<op::Conv>()->groups : node.as<op::ConvTranspose>()->groups;
}

bool has_no_padding(const Window& window) {
  return window.pads_begin == Shape{0, 0} && window.pads_end == Shape{0, 0};
}

/// Whether each pixel of the output reads only the same pixel of the input.
bool has_no_window(const Window& window) {
  return window.kernel == Shape{1, 1} && window.strides == Shape{1, 1} && has_no_padding(window);
}

/// Leaves one group's channels in the lanes, and returns the run through the groups.
AxisRun split_lanes(Accessor& access, int64_t groups) {
  access.lanes.size /= groups;
  access.padded = access.padded && groups == 1;
  return {groups, access.lanes.stride *
                      (access.storage->is_image() ? access.lanes.size / 4 : access.lanes.size)};
}

Accessor see_grouped(const GpuView& view, int64_t groups, bool flat) {
  Accessor result = access(
      view, flat ? Axes{{}, {}, {0, 2, 3}, kChannelAxis} : Axes::of_image(view.shape.rank()));
  if (groups > 1) result.n.push_back(split_lanes(result, groups));
  return result;
}

/// A transposed convolution whose windows tile the output is one pointwise GEMM for each tap.
bool windows_tile_output(const Graph& graph, const Node& node) {
  const op::ConvTranspose& conv = *node.as<op::ConvTranspose>();
  return conv.groups == 1 && conv.window.kernel == conv.window.strides &&
         conv.window.dilations == Shape{1, 1} && has_no_padding(conv.window) &&
         has_constant_weights(graph, node);
}

void lower_tiling_transpose(GpuLowering& lowering, const Node& node) {
  const Shape& kernel = node.as<op::ConvTranspose>()->window.kernel;
  const auto see = [&](const GpuView& view) {
    Accessor result = see_grouped(view, 1, true);
    for (const size_t axis : {0U, 1U}) {
      AxisRun& run = result.x[1 + axis];
      const int64_t taps = kernel[static_cast<int64_t>(axis)];
      result.n.push_back({taps, run.stride});
      run = {run.size / taps, run.stride * taps};
    }
    return result;
  };
  const GpuView input = packed_input(lowering, node);
  GemmWeights filter = filter_of(lowering.graph, node);
  filter.groups = std::exchange(filter.taps, {});
  filter.groups_share_bias = true;
  add_gemm(lowering, node,
           {.size = {filter.groups.size, input.shape.elements() / input.shape[1],
                     filter.inputs.size, filter.outputs.size},
            .input = see_grouped(input, 1, true),
            .output = see(lowering.place(node.output(), {kChannelAxis})),
            .epilogue = function_of(lowering, node, see)},
           filter);
}

void add_with_computed_weights(GpuLowering& lowering, const Node& node, ImplicitGemm gemm) {
  const int64_t groups = groups_of(node);
  // The first axis is split into the groups: outputs for a Conv, inputs for a ConvTranspose.
  Accessor weights =
      access(lowering.view(node.inputs[1]), {{}, axes_between(2, gemm.input_shape.rank()), {1}, 0});
  weights.n = {split_lanes(weights, groups)};
  if (gemm.transposed) std::swap(weights.x[0], weights.lanes);
  std::optional<Accessor> bias;
  if (node.has(op::kBiasSlot)) {
    bias = access(lowering.view(node.inputs[op::kBiasSlot]), {.lanes = 0});
    bias->n = {split_lanes(*bias, groups)};
  }
  add_gemm(lowering, node, std::move(gemm), weights, bias);
}

/// `front` is the deferred layer, if any, whose own input is `input`.
void lower_as_gemm(GpuLowering& lowering, const Node& node, const Window& window,
                   const GpuView& input, const Node* front) {
  const Graph& graph = lowering.graph;
  const int64_t groups = groups_of(node);
  const Shape& shape = graph.shape(node.output());
  // An image has no flat index: each load would divide to find its row.
  const bool flat = has_no_window(window) && (front == nullptr || front->is<op::Map>()) &&
                    !(input.storage->is_image() && !lowering.target.family().few_programs);
  const auto see = [&](const GpuView& view) { return see_grouped(view, groups, flat); };
  const bool may_be_image = groups == 1 || shape[1] / groups % 4 == 0;

  ImplicitGemm gemm{.size = size_of_conv(lowering, node, *input.storage),
                    .input = see(input),
                    .output = see(lowering.place(node.output(), {kChannelAxis, may_be_image})),
                    .epilogue = function_of(lowering, node, see),
                    .input_shape = input.shape,
                    .transposed = node.is<op::ConvTranspose>()};
  gemm.size.pixels = shape.elements() / shape[1];
  if (!flat) gemm.output_shape = shape;
  if (!has_no_window(window)) gemm.window = window;
  if (front != nullptr) gemm.fused = {front};
  if (front != nullptr && front->is<op::Map>()) {
    gemm.gate = function_of(lowering, *front, see);
  } else if (front != nullptr) {
    gemm.depthwise = depthwise_of(lowering, *front);
    gemm.size.depthwise_taps = gemm.depthwise->window.kernel.elements();
  }
  if (has_constant_weights(graph, node)) {
    add_gemm(lowering, node, std::move(gemm), filter_of(graph, node));
  } else {
    add_with_computed_weights(lowering, node, std::move(gemm));
  }
}

}  // namespace

Accessor see_image(const GpuView& view) { return access(view, Axes::of_image()); }

bool is_pointwise(const Graph& graph, const Node& node) {
  const auto* conv = node.as<op::Conv>();
  return conv != nullptr && conv->groups == 1 && has_no_window(conv->window) &&
         has_constant_weights(graph, node);
}

const Node* pointwise_reader(const GpuLowering& lowering, const Node& node) {
  const Node* reader = lowering.sole_reader(node.output());
  const bool fuses = !lowering.target.family().few_programs && reader != nullptr &&
                     is_pointwise(lowering.graph, *reader) && reader->inputs[0] == node.output() &&
                     lowering.in_half(node) == lowering.in_half(*reader);
  return fuses ? reader : nullptr;
}

GemmWeights filter_of(const Graph& graph, const Node& conv) {
  const Shape& shape = graph.shape(conv.inputs[1]);
  const int64_t groups = groups_of(conv);
  const int64_t taps = shape.slice(2, shape.rank()).elements();
  const AxisRun first{shape[0] / groups, shape[1] * taps};
  const AxisRun second{shape[1], taps};
  const bool transposed = conv.is<op::ConvTranspose>();
  return {.weights = graph.constant(conv.inputs[1]),
          .bias = bias_of(graph, conv),
          .groups = {groups, first.size * first.stride},
          .outputs = transposed ? second : first,
          .inputs = transposed ? first : second,
          .taps = {taps, 1}};
}

GemmShape size_of_conv(const GpuLowering& lowering, const Node& conv, const Storage& input) {
  const GemmWeights filter = filter_of(lowering.graph, conv);
  const Shape& shape = lowering.graph.shape(conv.output());
  const Packing packing =
      filter.weights ? choose_packing(lowering, conv, filter.weights, input) : Packing::kFloat;
  return {.groups = filter.groups.size,
          .pixels = lowering.fixed_shapes ? shape.elements() / shape[1] : kTypicalPixels,
          .inputs = filter.inputs.size,
          .outputs = filter.outputs.size,
          .taps = filter.taps.size,
          .tensor_cores = packing == Packing::kTensorCores,
          .half_weights = packing != Packing::kFloat,
          .raw_input = filter.inputs.size % 8 == 0};
}

GpuView packed_input(GpuLowering& lowering, const Node& conv) {
  const GpuView input = lowering.view(conv.inputs[0]);
  if (input.storage->is_image() || input.strides[kChannelAxis] == 1 ||
      input.shape[kChannelAxis] <= 4) {
    return input;
  }
  const bool half = lowering.in_half(conv) && GpuLowering::fits_half(*input.storage);
  const GpuView packed = lowering.scratch(
      input.shape, half, {kChannelAxis, conv_reads_image(lowering.graph, conv, 0)});
  lowering.copy(conv, input, packed);
  return packed;
}

bool conv_reads_image(const Graph& graph, const Node& node, size_t slot) {
  if (slot == 1 || slot == op::kBiasSlot) return false;
  const int64_t channels = graph.shape(slot == 0 ? node.inputs[0] : node.output())[kChannelAxis];
  const int64_t groups = groups_of(node);
  return groups == 1 || channels / groups % 4 == 0 || is_depthwise(graph, node);
}

void lower_conv(GpuLowering& lowering, const Node& node) {
  const Window& window = node.as<op::Conv>()->window;
  if (const Node* front = lowering.deferred(node.inputs[0])) {
    // Of a gate's two operands, the larger is the input.
    const ValueId source = front->is<op::Map>() && lowering.graph.shape(front->inputs[0]) !=
                                                       lowering.graph.shape(front->output())
                               ? front->inputs[1]
                               : front->inputs[0];
    const GpuView input =
        front->is<op::Map>() ? lowering.view(source) : packed_input(lowering, *front);
    return lower_as_gemm(lowering, node, window, input, front);
  }
  if (is_depthwise(lowering.graph, node)) return lower_depthwise(lowering, node);
  const GpuView input = packed_input(lowering, node);
  if (!lower_by_winograd(lowering, node, input))
    lower_as_gemm(lowering, node, window, input, nullptr);
}

void lower_conv_transpose(GpuLowering& lowering, const Node& node) {
  if (windows_tile_output(lowering.graph, node)) return lower_tiling_transpose(lowering, node);
  lower_as_gemm(lowering, node, node.as<op::ConvTranspose>()->window, packed_input(lowering, node),
                nullptr);
}

}  // namespace skiff::gpu
