// The operators that pick elements, one at a time: Gather, Scatter and TopK.
#include "gpu/kernel_table.h"
#include "gpu/lowering.h"

namespace skiff::gpu {
namespace {

/// For each axis of a Gather's output, its stride in the data and in the indices.
struct GatherStrides {
  Shape data;
  Shape indices;

  void push_back(int64_t data_stride, int64_t index_stride) {
    data.push_back(data_stride);
    indices.push_back(index_stride);
  }
};

GatherStrides gather_strides(const op::Gather& gather, const GpuView& data, const GpuView& indices,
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

GpuView place_plainly(GpuLowering& lowering, ValueId id) {
  return lowering.place(id, lowering.dense_layout(id));
}

/// The operands of kernels/indexed.cl, for a gathered tensor of `shape`.
struct Indexed {
  Indexed(GpuLowering& lowering, const op::Gather& gather, const GpuView& whole,
          const GpuView& indices, const Shape& shape) {
    const bool points = gather.indexing == op::Indexing::kPoints;
    count = points ? static_cast<int>(indices.shape.back()) : 1;
    const GatherStrides strides = gather_strides(gather, whole, indices, count);
    data = flattened({whole.storage, shape, strides.data, whole.offset});
    positions = flattened({indices.storage, shape, strides.indices, indices.offset});
    if (points) positions.x = {{count, indices.strides.back()}};
    std::vector<int32_t> table;
    for (int64_t axis = gather.axis; axis < gather.axis + count; ++axis) {
      table.push_back(static_cast<int32_t>(whole.shape[axis]));
      table.push_back(static_cast<int32_t>(whole.strides[axis]));
    }
    axes = lowering.constant(upload(lowering.target, std::as_bytes(std::span(table))));
  }

  void describe(KernelSource& source, bool claims) const {
    source.constant("CLAIMS", claims);
    source.constant("INDEXED", count);
    source.reads("indices", positions);
    source.points_to("axes", axes);
    source.reports();
  }

  int count;
  Accessor data;
  Accessor positions;
  Storage* axes;
};

}  // namespace

void lower_gather(GpuLowering& lowering, const Node& node) {
  if (gather_fuses_into_matmul(lowering, node)) return lowering.defer(node);
  const GpuView data = lowering.view(node.inputs[0]);
  const GpuView indices = lowering.view(node.inputs[1]);
  const GpuView output = place_plainly(lowering, node.output());
  const Indexed indexed(lowering, *node.as<op::Gather>(), data, indices, output.shape);
  lowering.add_simple(node, "indexed", [indexed, to = flattened(output)](KernelSource& source) {
    source.reads("input", indexed.data);
    indexed.describe(source, false);
    source.writes(to);
  });
}

void lower_scatter(GpuLowering& lowering, const Node& node) {
  const op::Scatter& scatter = *node.as<op::Scatter>();
  const GpuView data = lowering.view(node.inputs[0]);
  const GpuView updates = lowering.view(node.inputs[2]);
  // Dense floats, whose bits serve as ints.
  const GpuView claims = lowering.scratch(data.shape, false, {kNoAxis, false, false});
  lowering.fill_with_zeros(node, flattened(claims));
  const Indexed indexed(lowering, {scatter.indexing, scatter.axis}, claims,
                        lowering.view(node.inputs[1]), updates.shape);
  lowering.add_simple(node, "indexed", [indexed](KernelSource& source) {
    indexed.describe(source, true);
    source.writes(indexed.data);
  });
  const GpuView output = place_plainly(lowering, node.output());
  lowering.add_simple(node, "scatter", [=](KernelSource& source) {
    source.reads("input", flattened(data));
    source.reads("updates", flattened(updates));
    source.points_to("claims", claims.storage);
    source.writes(flattened(output));
  });
}

void lower_top_k(GpuLowering& lowering, const Node& node) {
  const op::TopK top = *node.as<op::TopK>();
  const GpuView input = lowering.view(node.inputs[0]);
  const Axes axes{axes_between(0, input.shape.rank(), static_cast<int>(top.axis)), {}, {top.axis}};
  for (const ValueId id : node.outputs) {
    GpuView output = place_plainly(lowering, id);
    const int64_t kept = output.shape[top.axis];
    output.shape = input.shape;  // a work item for each element of the input
    lowering.add_simple(node, "top_k", [=, positions = id != node.output()](KernelSource& source) {
      source.constant("POSITIONS", positions);
      source.setting("LARGEST", top.largest);
      source.size("LENGTH", input.shape[top.axis]);
      source.size("KEPT", kept);
      source.reads("input", access(input, axes));
      source.writes(access(output, axes));
    });
  }
}

}  // namespace skiff::gpu
