// Map and Gather: the operators that make each element on its own.
#include "opencl/convolution.h"
#include "opencl/kernel_table.h"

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

/// For each axis of a Gather's output, its stride in the data and in the indices.
struct GatherStrides {
  Shape data;
  Shape indices;

  void push_back(int64_t data_stride, int64_t index_stride) {
    data.push_back(data_stride);
    indices.push_back(index_stride);
  }
};

GatherStrides gather_strides(const op::Gather& gather, const View& data, const View& indices,
                             int indexed) {
  const int axis = static_cast<int>(gather.axis);
  GatherStrides strides;
  if (gather.indexing == op::Indexing::kElements) {
    strides = {data.strides, indices.strides};
    strides.data[axis] = 0;
    return strides;
  }
  const bool points = gather.indexing == op::Indexing::kPoints;
  for (int i = 0; i < axis; ++i)
    strides.push_back(data.strides[i], points ? indices.strides[i] : 0);
  for (int i = points ? axis : 0; i < indices.shape.rank() - (points ? 1 : 0); ++i) {
    strides.push_back(0, indices.strides[i]);
  }
  for (int i = axis + indexed; i < data.shape.rank(); ++i) strides.push_back(data.strides[i], 0);
  return strides;
}

}  // namespace

void lower_map(Lowering& lowering, const Node& node) {
  if (fuses_as_gate(lowering, node) || fuses_into_matmul(lowering, node)) {
    return lowering.defer(node);
  }
  const int lanes = choose_lanes(lowering, node);
  const View output = lowering.place(node.output(), {lanes});
  const Axes axes = Axes::of_elements(output.shape.rank(), lanes);
  const Function map =
      function_of(lowering, node, [&](const View& view) { return access(view, axes); });
  lowering.add_simple(node, "map", [map, to = access(output, axes)](KernelSource& source) {
    source.map("map", map);
    source.writes(to);
  });
}

void lower_gather(Lowering& lowering, const Node& node) {
  const op::Gather& gather = *node.as<op::Gather>();
  const View data = lowering.view(node.inputs[0]);
  const View indices = lowering.view(node.inputs[1]);
  const bool points = gather.indexing == op::Indexing::kPoints;
  const int indexed = points ? static_cast<int>(indices.shape.back()) : 1;
  const GatherStrides strides = gather_strides(gather, data, indices, indexed);
  const View output =
      lowering.place(node.output(), {lowering.wanted_lanes(node.output()), false, false});

  const Axes axes{axes_between(0, output.shape.rank())};
  const Access from = access({data.store, output.shape, strides.data, data.offset}, axes);
  Access positions = access({indices.store, output.shape, strides.indices, indices.offset}, axes);
  if (points) positions.x = {{indexed, indices.strides.back()}};
  std::vector<int32_t> table;
  for (int64_t axis = gather.axis; axis < gather.axis + indexed; ++axis) {
    table.push_back(static_cast<int32_t>(data.shape[axis]));
    table.push_back(static_cast<int32_t>(data.strides[axis]));
  }
  Store* indexed_axes = lowering.constant(upload(lowering.target, std::as_bytes(std::span(table))));
  lowering.add_simple(node, "gather", [=, to = access(output, axes)](KernelSource& source) {
    source.constant("INDEXED", indexed);
    source.reads("input", from);
    source.reads("indices", positions);
    source.points_to("axes", indexed_axes);
    source.reports();
    source.writes(to);
  });
}

}  // namespace skiff::opencl
