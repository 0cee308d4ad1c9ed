// Depthwise convolution, alone or in front of a pointwise one.
#include "base/math.h"
#include "gpu/ops/convolution.h"

namespace skiff::gpu {
namespace {

constexpr int64_t kMaxFusedTaps = 25;
/// For kernels/depthwise/depthwise_rows.cl.
constexpr int16_t kRowLanes = 32;
constexpr int64_t kLeastSplitRows = 7;
constexpr int64_t kIdleSlicesOfALane = 8;

int64_t row_sums_bytes(const Variant& variant) {
  return variant.group_size() * variant.pixels * 16;
}

double depthwise_seconds(const DeviceSpec& device, const Window& window, int64_t slices,
                         int64_t columns) {
  const int64_t loads = window.kernel[0] * ((columns - 1) * window.strides[1] + window.kernel[1]);
  const int64_t instructions =
      100 + loads * 14 + window.kernel.elements() * (2 + 4 * columns) + 25 * columns;
  return items_seconds(device, ceil_div(slices, columns), instructions, 16 * columns);
}

std::vector<Candidate> depthwise_candidates(const DeviceSpec& device, const Window& window,
                                            int64_t slices, int64_t limit) {
  const bool slides = !device.family.few_programs && window.dilations[1] == 1 &&
                      window.strides[1] < window.kernel[1] && window.kernel[1] <= 7;
  std::vector<Candidate> candidates;
  // On an H100 two columns always beat one, and four beat two only at stride 1.
  const bool four_spill = device.family.is_short_of_registers() && window.kernel[1] > 3;
  const int16_t most_columns = !slides ? 1 : window.strides[1] == 1 && !four_spill ? 4 : 2;
  for (int16_t columns = slides ? 2 : 1; columns <= most_columns; columns *= 2) {
    for (Candidate candidate : group_sizes(device, limit)) {
      candidate.variant.pixels = columns;
      candidate.seconds = depthwise_seconds(device, window, slices, columns);
      candidates.push_back(candidate);
    }
  }
  const Variant by_rows{
      .pixels = 4, .lanes = kRowLanes, .rows = static_cast<int16_t>(window.kernel[0])};
  if (slides && window.kernel[0] >= kLeastSplitRows && window.kernel[0] <= limit &&
      fits_device(by_rows, device, limit) && row_sums_bytes(by_rows) < device.local_bytes) {
    // It does more work in all, and so is first only while whole windows leave the device idle.
    const bool idles =
        slices < kIdleSlicesOfALane * device.compute_units * device.family.unit_lanes;
    candidates.push_back({by_rows, candidates.front().seconds * (idles ? 0.5 : 2)});
  }
  sort_by_seconds(candidates);
  return candidates;
}

/// Fusing saves a launch and a tensor, but every block of outputs computes the layer again.
bool fuses_forward(GpuLowering& lowering, const Node& node) {
  const Node* reader = pointwise_reader(lowering, node);
  const Window& window = node.as<op::Conv>()->window;
  if (reader == nullptr || window.kernel.elements() > kMaxFusedTaps) return false;
  const DeviceSpec& device = lowering.target.device;
  const GemmShape alone = size_of_conv(lowering, *reader, *lowering.view(node.inputs[0]).storage);
  GemmShape fused = alone;
  fused.depthwise_taps = window.kernel.elements();
  fused.raw_input = false;
  const int64_t slices = alone.pixels * slices_of(alone.inputs);
  return lowering.target.tiles.seconds(device, fused) <
         lowering.target.tiles.seconds(device, alone) +
             depthwise_candidates(device, window, slices, device.max_group_size).front().seconds;
}

}  // namespace

bool is_depthwise(const Graph& graph, const Node& node) {
  const auto* conv = node.as<op::Conv>();
  return conv != nullptr && conv->groups > 1 && conv->window.rank() == 2 &&
         has_constant_weights(graph, node) &&
         graph.shape(node.inputs[1]).slice(0, 2) == Shape{conv->groups, 1};
}

DepthwiseLayer depthwise_of(GpuLowering& lowering, const Node& node) {
  const Graph& graph = lowering.graph;
  return {node.as<op::Conv>()->window,
          lowering.constant(pack_depthwise(lowering.target, graph.constant(node.inputs[1]),
                                           bias_of(graph, node))),
          graph.shape(node.inputs[0]), function_of(lowering, node, see_image)};
}

void lower_depthwise(GpuLowering& lowering, const Node& node) {
  if (fuses_forward(lowering, node)) return lowering.defer(node);
  const GpuTarget& target = lowering.target;
  const Accessor input = see_image(packed_input(lowering, node));
  const Accessor output = see_image(lowering.place(node.output(), {kChannelAxis}));
  const DepthwiseLayer layer = depthwise_of(lowering, node);
  const Shape& shape = lowering.graph.shape(node.output());
  const int64_t slices = shape.elements() / shape[1] * slices_of(shape[1]);
  const auto launch = [=, &target](const Variant& variant) {
    KernelSource source(target, variant,
                        {"depthwise_window", variant.rows > 1 ? "depthwise_rows" : "depthwise"});
    if (variant.rows > 1) source.shares(row_sums_bytes(variant));
    layer.describe(source, variant.pixels);
    source.size("OUT_WIDTH", shape[3]);
    source.reads("input", input);
    source.epilogue("epilogue", layer.activation);
    source.writes(output);
    source.covers(1, variant.pixels);
    return source.over_output();
  };
  lowering.add(node, {.kernel = "depthwise",
                      .candidates =
                          [&target, window = layer.window, slices](int64_t limit) {
                            return depthwise_candidates(target.device, window, slices, limit);
                          },
                      .launch = launch,
                      .worth_tuning = true});
}

}  // namespace skiff::gpu
