// A 3x3 convolution in 16 multiplications for 2x2 pixels, in place of 36.
#include "base/math.h"
#include "gpu/ops/convolution.h"

namespace skiff::gpu {
namespace {

constexpr int64_t kTerms = 16;

bool is_faster(const GpuTarget& target, const GemmShape& direct, const GemmShape& terms) {
  const DeviceSpec& device = target.device;
  const auto transform = [&](int64_t channels) {
    return items_seconds(device, terms.pixels * slices_of(channels), 600, 200);
  };
  return transform(terms.inputs) + target.tiles.seconds(device, terms) + transform(terms.outputs) <
         target.tiles.seconds(device, direct);
}

Accessor see_terms(const GpuView& view) { return access(view, {{0}, {}, {3}, kChannelAxis}); }

}  // namespace

bool lower_by_winograd(GpuLowering& lowering, const Node& node, const GpuView& input) {
  const Graph& graph = lowering.graph;
  const GpuTarget& target = lowering.target;
  const op::Conv& conv = *node.as<op::Conv>();
  if (target.family().few_programs || conv.groups != 1 || !has_constant_weights(graph, node) ||
      conv.window.kernel != Shape{3, 3} || conv.window.strides != Shape{1, 1} ||
      conv.window.dilations != Shape{1, 1}) {
    return false;
  }
  const Shape& shape = graph.shape(node.output());
  const int64_t tiles = shape[0] * ceil_div(shape[2], 2) * ceil_div(shape[3], 2);
  const GemmShape direct = size_of_conv(lowering, node, *input.storage);
  GemmShape size{kTerms, lowering.fixed_shapes ? tiles : direct.pixels / 4, direct.inputs,
                 direct.outputs};
  const int64_t scratch_bytes =
      kTerms * tiles * slices_of(std::max(size.inputs, size.outputs)) * 16;
  constexpr int64_t kMaxScratchBytes = int64_t{64} << 20;
  if (direct.tensor_cores || scratch_bytes > kMaxScratchBytes || !is_faster(target, direct, size)) {
    return false;
  }
  size.pixels = tiles;

  const bool half = lowering.in_half(node) && GpuLowering::fits_half(*input.storage);
  const GpuView terms = lowering.scratch({kTerms, size.inputs, 1, tiles}, half, {kChannelAxis});
  const auto launch = [=, &target, pads = conv.window.pads_begin](const Variant& variant) {
    KernelSource source(target, variant, {"winograd_input"});
    source.size("PAD_Y", pads[0]);
    source.size("PAD_X", pads[1]);
    source.size("IN_HEIGHT", input.shape[2]);
    source.size("IN_WIDTH", input.shape[3]);
    source.reads("input", see_image(input));
    source.writes(see_terms(terms));
    return source.over_items(shape[0], ceil_div(shape[2], 2), ceil_div(shape[3], 2),
                             slices_of(size.inputs));
  };
  lowering.add(
      node, {.kernel = "winograd_input",
             .candidates = [&target](int64_t limit) { return group_sizes(target.device, limit); },
             .launch = launch});

  // The sums cancel each other in the last step, so they stay in float.
  const GpuView sums = lowering.scratch({kTerms, size.outputs, 1, tiles}, false, {kChannelAxis});
  add_gemm(lowering, node, {size, see_terms(terms), see_terms(sums)},
           GemmWeights{.weights = graph.constant(node.inputs[1]),
                       .groups = {kTerms, size.outputs * size.inputs},
                       .outputs = {size.outputs, size.inputs},
                       .inputs = {size.inputs, 1},
                       .winograd = true});

  std::optional<Accessor> bias;
  if (node.has(op::kBiasSlot))
    bias = access(lowering.view(node.inputs[op::kBiasSlot]), {.lanes = 0});
  const BoundExpr epilogue = function_of(lowering, node, see_image);
  const Accessor output = see_image(lowering.place(node.output(), {kChannelAxis}));
  lowering.add_simple(node, "winograd_output", [=](KernelSource& source) {
    source.size("OUT_HEIGHT", shape[2]);
    source.size("OUT_WIDTH", shape[3]);
    source.constant("BIASED", bias.has_value());
    source.reads("input", see_terms(sums));
    if (bias) source.reads("bias", *bias);
    source.epilogue("epilogue", epilogue);
    source.writes(output);
    source.covers(2, 2);
  });
  return true;
}

}  // namespace skiff::gpu
