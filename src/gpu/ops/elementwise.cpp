// Map.
#include "gpu/kernel_table.h"
#include "gpu/ops/convolution.h"

namespace skiff::gpu {
namespace {

/// Follows an image, or else the readers' wish where it is for channels, or else the first operand
/// that has the result's shape.
int choose_lanes(GpuLowering& lowering, const Node& node) {
  const Shape& shape = lowering.graph.shape(node.output());
  const int wanted = lowering.wanted_lanes(node.output());
  int lanes = kNoAxis;
  for (const ValueId id : node.inputs) {
    const GpuView view = lowering.view(id);
    if (view.storage->is_image()) return kChannelAxis;
    if (lanes == kNoAxis && view.shape == shape && !lowering.graph.is_constant(id)) {
      lanes = view.lane_axis();
    }
  }
  return lanes == kNoAxis || (shape.rank() == 4 && wanted == kChannelAxis) ? wanted : lanes;
}

}  // namespace

void lower_map(GpuLowering& lowering, const Node& node) {
  for (const ValueId id : node.inputs) {
    if (const Node* pool = lowering.deferred(id)) return add_pool(lowering, *pool, &node);
  }
  if (fuses_as_gate(lowering, node) || fuses_into_matmul(lowering, node) ||
      fuses_into_attention(lowering, node)) {
    return lowering.defer(node);
  }
  const int lanes = choose_lanes(lowering, node);
  const GpuView output = lowering.place(node.output(), {lanes});
  const Axes axes = Axes::of_elements(output.shape.rank(), lanes);
  const auto see = [&](const GpuView& view) { return access(view, axes); };
  lowering.add_map(node, function_of(lowering, node, see), see(output));
}

}  // namespace skiff::gpu
