// The operators that only rearrange elements. Most of them cost no dispatch at all.
#include "backend/movement.h"

#include "gpu/kernel_table.h"
#include "gpu/lowering.h"

namespace skiff::gpu {
namespace {

Strided strided(const GpuView& view) { return {view.offset, view.strides}; }

GpuView view_of(Storage* storage, const Shape& shape, const Strided& place) {
  return {storage, shape, place.strides, place.offset};
}

}  // namespace

void lower_reshape(GpuLowering& lowering, const Node& node) {
  if (lowering.is_written_through(node.inputs[0])) return;
  const ValueId result = node.output();
  const GpuView input = lowering.view(node.inputs[0]);
  if (!lowering.is_placed(result)) {
    if (const auto view = input.reshaped(lowering.graph.shape(result))) {
      return lowering.alias(result, *view);
    }
  }
  const GpuView output = lowering.place(result, {lowering.wanted_lanes(result), false, false});
  if (const auto view = output.reshaped(input.shape)) return lowering.copy(node, input, *view);
  lowering.copy(node, input.reshaped(output.shape).value_or(input), output);
}

void lower_view(GpuLowering& lowering, const Node& node) {
  if (lowering.is_written_through(node.inputs[0])) return;
  const GpuView input = lowering.view(node.inputs[0]);
  if (const auto* transpose = node.as<op::Transpose>()) {
    return lowering.alias(node.output(), input.transposed(transpose->permutation));
  }
  const Shape& shape = lowering.graph.shape(node.output());
  std::vector<Strided> places(node.inputs.size());
  places[0] = strided(input);
  const StridedCopy copy =
      strided_copies(lowering.graph, node, places, {0, Shape::filled(shape.rank(), 0)}).front();
  lowering.alias(node.output(), view_of(input.storage, shape, copy.from));
}

void lower_concat(GpuLowering& lowering, const Node& node) {
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    const ValueId part = node.inputs[slot];
    if (lowering.is_written_through(part) || lowering.graph.shape(part).elements() == 0) continue;
    const GpuView from = lowering.view(part);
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
    places[slot] = strided(inputs[slot]);
  }
  const GpuView output = lowering.place(node.output(), {inputs[0].lane_axis(), false});
  for (const StridedCopy& copy : strided_copies(graph, node, places, strided(output))) {
    const GpuView to = view_of(output.storage, copy.extent, copy.to);
    if (copy.slot == StridedCopy::kZeros) {
      lowering.fill_with_zeros(node,
                               access(to, Axes::of_elements(to.shape.rank(), to.lane_axis())));
    } else {
      lowering.copy(node, view_of(inputs[copy.slot].storage, copy.extent, copy.from), to);
    }
  }
}

}  // namespace skiff::gpu
