// The part of GpuLowering that decides where values go.
#include "base/math.h"
#include "gpu/kernel_table.h"
#include "gpu/lowering.h"

namespace skiff::gpu {
namespace {

Shape inverse(const Shape& permutation) {
  Shape result = permutation;
  for (int axis = 0; axis < permutation.rank(); ++axis) result[permutation[axis]] = axis;
  return result;
}

int concat_axis(const Node& concat) { return static_cast<int>(concat.as<op::Concat>()->axis); }

/// Whether every part of a Concat starts on a whole slice of channels.
bool has_aligned_parts(const Graph& graph, const Node& concat) {
  if (concat_axis(concat) != kChannelAxis) return true;
  return std::all_of(concat.inputs.begin(), concat.inputs.end() - 1,
                     [&](ValueId id) { return graph.shape(id)[kChannelAxis] % 4 == 0; });
}

}  // namespace

GpuView GpuLowering::place(ValueId id, const WriteLayout& layout) {
  if (!views_[id]) views_[id] = destination(id, layout);
  if (!views_[id]) views_[id] = allocate(id, layout);
  return views_[id];
}

/// The place within a later value where this one would end up anyway; false if there is none.
GpuView GpuLowering::destination(ValueId id, const WriteLayout& layout) {
  // The caller's own buffer may be write-only.
  if (returned_.contains(id)) return readers_[id].empty() ? returned_.at(id) : GpuView{};
  const Node* reader = sole_reader(id);
  if (reader == nullptr) return {};
  GpuView view;
  if (reader->is<op::Concat>()) {
    view = concat_part(*reader, readers_[id][0].second, layout);
    if (view.storage->is_image() && !(layout.may_be_image && layout.lanes == kChannelAxis))
      return {};
  } else if (reader->is<op::Reshape>() || reader->is<op::Transpose>()) {
    view = behind_rearrangement(*reader, id);
  }
  written_through_[id] = static_cast<bool>(view);
  return view;
}

GpuView GpuLowering::behind_rearrangement(const Node& node, ValueId id) {
  const ValueId result = node.output();
  const WriteLayout layout{wanted_lanes(result), false, false};
  if (!views_[result]) views_[result] = destination(result, layout);
  // A Reshape can seldom be a view of a Transpose, but a Transpose is always a view of a Reshape.
  if (!views_[result] && node.is<op::Reshape>() && producers_[id]->is<op::Transpose>()) {
    views_[result] = allocate(result, layout);
  }
  if (!views_[result]) return {};
  if (const auto* transpose = node.as<op::Transpose>()) {
    return views_[result].transposed(inverse(transpose->permutation));
  }
  return views_[result].reshaped(graph.shape(id)).value_or(GpuView{});
}

GpuView GpuLowering::concat_part(const Node& concat, size_t slot, const WriteLayout& layout) {
  if (const GpuView part = shuffled_part(concat, slot)) return part;
  const int axis = concat_axis(concat);
  int64_t start = 0;
  for (size_t i = 0; i < slot; ++i) start += graph.shape(concat.inputs[i])[axis];
  const bool may_be_image = layout.may_be_image && has_aligned_parts(graph, concat);
  return place(concat.output(), {layout.lanes, may_be_image, layout.may_pad})
      .part(axis, start, graph.shape(concat.inputs[slot])[axis]);
}

/// In a channel shuffle the joined tensor is no strided view of the result, but each part is.
GpuView GpuLowering::shuffled_part(const Node& concat, size_t slot) {
  const ValueId whole = concat.output();
  const Node* reshape = sole_reader(whole);
  if (views_[whole] || reshape == nullptr || !reshape->is<op::Reshape>()) return {};
  const int axis = concat_axis(concat);
  const Shape& part = graph.shape(concat.inputs[slot]);
  const Shape& split = graph.shape(reshape->output());
  const auto is_like_part = [&](ValueId id) { return graph.shape(id) == part; };
  if (!std::all_of(concat.inputs.begin(), concat.inputs.end(), is_like_part) ||
      split.rank() != part.rank() + 1 || split.slice(0, axis) != part.slice(0, axis) ||
      split.slice(axis + 1, split.rank()) != part.slice(axis, part.rank())) {
    return {};
  }
  GpuView& parts = views_[reshape->output()];
  if (!parts)
    parts = destination(reshape->output(), {wanted_lanes(reshape->output()), false, false});
  if (!parts) return {};
  written_through_[whole] = true;
  return *parts.part(axis, static_cast<int64_t>(slot), 1).reshaped(part);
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
    return find_kernel(*use.first)->reads_image(graph, *use.first, use.second);
  });
}

GpuView GpuLowering::allocate(ValueId id, WriteLayout layout) {
  const bool narrowed = graph.dtype(id) == DType::kFloat32 && !wide_[id];
  layout.may_be_image = layout.may_be_image && suits_image(id);
  return allocate(graph.shape(id), narrowed ? DType::kFloat16 : graph.dtype(id), narrowed, layout);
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
