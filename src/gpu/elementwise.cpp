// Map.
#include "gpu/convolution.h"
#include "gpu/kernel_table.h"

namespace skiff::opencl {
namespace {

/// Follows an image, or else the readers' wish where it is for channels, or else the first operand
/// that has the result's shape.
int choose_lanes(Lowering& lowering, const Node& node) {
  const Shape& shape = lowering.graph.shape(node.output());
  const int wanted = lowering.wanted_lanes(node.output());
  int lanes = kNoAxis;
  for (const ValueId id : node.inputs) {
    const View view = lowering.view(id);
    if (view.store->is_image()) return kChannelAxis;
    if (lanes == kNoAxis && view.shape == shape && !lowering.graph.is_constant(id)) {
      lanes = view.lane_axis();
    }
  }
  return lanes == kNoAxis || (shape.rank() == 4 && wanted == kChannelAxis) ? wanted : lanes;
}

}  // namespace

void lower_map(Lowering& lowering, const Node& node) {
  if (fuses_as_gate(lowering, node) || fuses_into_matmul(lowering, node)) {
    return lowering.defer(node);
  }
  const int lanes = choose_lanes(lowering, node);
  const View output = lowering.place(node.output(), {lanes});
  const Axes axes = Axes::of_elements(output.shape.rank(), lanes);
  const auto see = [&](const View& view) { return access(view, axes); };
  lowering.add_map(node, function_of(lowering, node, see), see(output));
}

}  // namespace skiff::opencl
