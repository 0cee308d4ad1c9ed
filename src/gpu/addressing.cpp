// The part of GpuLowering that tells the view planner what a GPU can address.
#include "base/math.h"
#include "gpu/kernel_table.h"
#include "gpu/lowering.h"

namespace skiff::gpu {

bool GpuLowering::can_write(const GpuView& view, const WriteLayout& layout) const {
  // The caller's own buffer may be write-only. And a reader takes whole slices, of which no lane
  // may belong to a neighbour that it is writing.
  if (layout.is_read_again) {
    return view.storage->kind == Storage::Kind::kBuffer && layout.lanes != kNoAxis &&
           view.shape[layout.lanes] % 4 == 0 &&
           access(view, Axes::of_elements(view.shape.rank(), layout.lanes)).is_aligned(4);
  }
  return !view.storage->is_image() || (layout.may_be_image && layout.lanes == kChannelAxis);
}

WriteLayout GpuLowering::concat_layout(const Node& concat, const WriteLayout& part) const {
  // In an image, every part must start on a whole slice of channels.
  const bool aligned = concat.as<op::Concat>()->axis != kChannelAxis ||
                       std::all_of(concat.inputs.begin(), concat.inputs.end() - 1, [&](ValueId id) {
                         return graph.shape(id)[kChannelAxis] % 4 == 0;
                       });
  return {part.lanes, part.may_be_image && aligned, part.may_pad, uses.count[concat.output()] > 1};
}

int GpuLowering::wanted_lanes(ValueId id) const {
  const int rank = graph.shape(id).rank();
  for (const auto& [reader, slot] : readers_[id]) {
    if (rank != 4 || slot != 0) continue;
    if (reader->is<op::Conv>() || reader->is<op::ConvTranspose>() || reader->is<op::Pool>() ||
        (reader->is<op::Slice>() && wanted_lanes(reader->output()) == kChannelAxis)) {
      return kChannelAxis;
    }
  }
  return rank - 1;
}

bool GpuLowering::suits_image(ValueId id) const {
  if (!target.family().images || graph.dtype(id) != DType::kFloat32) return false;
  return std::all_of(readers_[id].begin(), readers_[id].end(), [&](const auto& use) {
    return find_kernel(graph, *use.first)->reads_image(graph, *use.first, use.second);
  });
}

GpuView GpuLowering::allocate(ValueId id, const WriteLayout& layout) {
  const bool narrowed = graph.dtype(id) == DType::kFloat32 && !wide_[id];
  return allocate(graph.shape(id), narrowed ? DType::kFloat16 : graph.dtype(id), narrowed,
                  {layout.lanes, layout.may_be_image && suits_image(id), layout.may_pad});
}

GpuView GpuLowering::allocate(const Shape& shape, DType dtype, bool narrowed,
                              const WriteLayout& layout) {
  Storage& storage = lowered_.storages.emplace_back(Storage{.dtype = dtype, .narrowed = narrowed});
  // Spare lanes can make a tensor four times as large, and more than the device allocates at once.
  Shape padded = shape;
  if (layout.lanes != kNoAxis) padded[layout.lanes] = round_up(shape[layout.lanes], 4);
  const bool has_room = Type{dtype, padded}.bytes() <= target.device.max_buffer_bytes;
  if (has_room && layout.may_be_image && target.family().images && shape.rank() == 4 &&
      layout.lanes == kChannelAxis) {
    storage.width = shape[3] * slices_of(shape[1]);
    storage.height = shape[0] * shape[2];
    if (storage.width <= target.device.max_image_width &&
        storage.height <= target.device.max_image_height) {
      storage.kind = Storage::Kind::kImage;
      return {&storage, shape, {shape[2] * kImageRow, shape[3], kImageRow, 1}, 0, kChannelAxis};
    }
  }

  GpuView view{&storage, shape, shape};
  int64_t elements = 1;
  if (layout.lanes != kNoAxis) {
    view.strides[layout.lanes] = 1;
    const bool pads = layout.may_pad && has_room;
    view.padded_axis = pads ? layout.lanes : kNoAxis;
    elements = (pads ? padded : shape)[layout.lanes];
  }
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (axis == layout.lanes) continue;
    view.strides[axis] = elements;
    elements *= shape[axis];
  }
  storage.width = round_up(elements, 4) * static_cast<int64_t>(size_of(dtype));
  storage.height = 1;
  return view;
}

}  // namespace skiff::gpu
