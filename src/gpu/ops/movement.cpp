// The operators that only rearrange elements. Most of them cost no dispatch at all.
#include "backend/movement.h"

#include "gpu/kernel_table.h"
#include "gpu/lowering.h"

namespace skiff::gpu {

void lower_view(GpuLowering& lowering, const Node& node) {
  if (lowering.plan_as_view(node)) return;
  const GpuView input = lowering.view(node.inputs[0]);
  const GpuView output = lowering.place(node.output(), lowering.dense_layout(node.output()));
  if (const GpuView to = GpuLowering::reshaped(output, input.shape)) {
    return lowering.copy(node, input, to);
  }
  const GpuView from = GpuLowering::reshaped(input, output.shape);
  lowering.copy(node, from ? from : input, output);
}

void lower_concat(GpuLowering& lowering, const Node& node) {
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    if (!lowering.needs_copy(node, slot)) continue;
    const GpuView from = lowering.view(node.inputs[slot]);
    const int wanted = lowering.wanted_lanes(node.output());
    const int lanes = wanted == kChannelAxis ? wanted : from.lane_axis();
    lowering.copy(node, from, lowering.concat_part(node, slot, {lanes}));
  }
}

void lower_pad(GpuLowering& lowering, const Node& node) {
  const Graph& graph = lowering.graph;
  std::vector<GpuView> inputs(node.inputs.size());
  std::vector<Strided> places(node.inputs.size());
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    if (!node.has(slot) || info(node.op).is_shape_operand(slot)) continue;
    inputs[slot] = lowering.view(node.inputs[slot]);
    places[slot].strides = inputs[slot].strides;
  }
  const GpuView output = lowering.place(node.output(), {inputs[0].lane_axis(), false});
  for (const StridedCopy& copy : strided_copies(graph, node, places, {0, output.strides})) {
    const GpuView to = output.restrided(copy.extent, copy.to);
    if (copy.slot == StridedCopy::kZeros) {
      lowering.fill_with_zeros(node,
                               access(to, Axes::of_elements(to.shape.rank(), to.lane_axis())));
    } else {
      lowering.copy(node, inputs[copy.slot].restrided(copy.extent, copy.from), to);
    }
  }
}

}  // namespace skiff::gpu
