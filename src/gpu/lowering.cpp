#include "gpu/lowering.h"

#include "base/hash.h"
#include "base/math.h"
#include "gpu/kernel_table.h"
#include "gpu/rewrite/rewrite.h"
#include "ir/cost.h"

namespace skiff::gpu {
namespace {

uint64_t hash_shape(const Shape& shape, uint64_t seed) {
  return hash_bytes(std::as_bytes(std::span(shape.begin(), shape.end())), seed + 1);
}

/// Compiles in the sizes of a dispatch whose arguments would otherwise be too many for the device.
void limit_arguments(Dispatch& dispatch, int64_t most_bytes) {
  dispatch.launch = [launch = std::move(dispatch.launch), most_bytes](Variant variant) {
    Launch wanted = launch(variant);
    if (wanted.argument_bytes() <= most_bytes) return wanted;
    variant.baked = 1;
    return launch(variant);
  };
}

}  // namespace

LoweredRegion lower(const GpuTarget& target, const Graph& region, const Fp32Layers& fp32_layers,
                    bool fixed_shapes) {
  const auto graph = std::make_shared<const Graph>(rewritten(target, region, fp32_layers));
  GpuLowering lowering(target, *graph, fp32_layers, fixed_shapes);
  for (const Node& node : graph->nodes) lower_node(lowering, node);
  LoweredRegion lowered = lowering.finish();
  lowered.graph = graph;
  return lowered;
}

GpuLowering::GpuLowering(const GpuTarget& the_target, const Graph& region,
                         const Fp32Layers& fp32_layers, bool has_fixed_shapes)
    // No kernel may read the image that it writes.
    : ViewPlanner(region,
                  {.reads_destinations = !the_target.family().images, .writes_any_strides = true}),
      target(the_target),
      fixed_shapes(has_fixed_shapes),
      fp32_layers_(fp32_layers),
      wide_(target.half ? find_wide_values(graph, fp32_layers)
                        : std::vector<bool>(graph.values.size(), true)),
      fused_(graph.values.size()),
      readers_(graph.values.size()) {
  for (const Node* node : all_parts(graph)) {
    for (size_t slot = 0; slot < node->inputs.size(); ++slot) {
      if (node->has(slot)) readers_[node->inputs[slot]].emplace_back(node, slot);
    }
  }
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    views_[graph.inputs[i]] = boundary_view(graph.inputs[i], Storage::Kind::kInput, i);
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    outputs_[graph.outputs[i]] = boundary_view(graph.outputs[i], Storage::Kind::kOutput, i);
  }
}

LoweredRegion GpuLowering::finish() {
  for (const auto& [id, output] : outputs_) {
    if (views_[id].storage == output.storage) continue;
    copy(parts_of(graph.nodes[uses.producer[id]]).back(), views_[id], output);
  }
  return std::move(lowered_);
}

GpuView GpuLowering::boundary_view(ValueId id, Storage::Kind kind, size_t index) {
  const Type& type = graph.type(id);
  Storage& storage = lowered_.storages.emplace_back(
      Storage{.kind = kind, .dtype = type.dtype, .width = type.bytes(), .index = index});
  return {&storage, type.shape, dense_strides(type.shape)};
}

GpuView GpuLowering::constant_view(ValueId id) {
  const GpuView uploaded = boundary_view(id, Storage::Kind::kConstant, 0);
  uploaded.storage->constant = upload(target, graph.constant(id));
  return uploaded;
}

Storage* GpuLowering::constant(SharedConstant buffer) {
  return &lowered_.storages.emplace_back(
      Storage{.kind = Storage::Kind::kConstant, .constant = std::move(buffer)});
}

GpuView GpuLowering::scratch(const Shape& shape, bool half, const WriteLayout& layout) {
  return allocate(shape, half ? DType::kFloat16 : DType::kFloat32, half, layout);
}

bool GpuLowering::in_half(const Node& node) const {
  return target.half && !fp32_layers_.contains(node.name);
}

bool GpuLowering::fits_half(const Storage& storage) {
  return storage.narrowed || storage.kind == Storage::Kind::kInput;
}

const Node* GpuLowering::deferred(ValueId id) const {
  const auto found = deferred_.find(id);
  return found != deferred_.end() ? found->second : nullptr;
}

void GpuLowering::add(const Node& node, Dispatch dispatch, const std::vector<const Node*>& fused) {
  dispatch.description = describe(node);
  dispatch.half = in_half(node);
  const bool is_first_of_node = &node != last_added_;
  dispatch.key = hash_bytes(as_bytes(dispatch.kernel), dispatch.half);
  std::vector<const Node*> parts{&node};
  parts.insert(parts.end(), fused.begin(), fused.end());
  for (const Node* part : parts) {
    dispatch.layers.push_back(part->name);
    if (is_first_of_node) {
      dispatch.macs += count_macs(graph, *part);
      dispatch.bytes += count_bytes(graph, *part) / (dispatch.half ? 2 : 1);
    }
    // Without fixed shapes a layer is known by its name, and keeps its variant from shape to shape.
    dispatch.key = fixed_shapes ? hash_shape(graph.shape(part->output()), dispatch.key)
                                : hash_bytes(as_bytes(part->name), dispatch.key);
    for (const ValueId id : part->inputs) {
      if (id != kNone && (fixed_shapes || graph.is_constant(id))) {
        dispatch.key = hash_shape(graph.shape(id), dispatch.key);
      }
    }
  }
  // What passes between fused nodes is neither written nor read.
  for (const Node* part : fused) {
    fused_[part->output()] = true;
    deferred_.erase(part->output());
    if (views_[part->output()]) continue;
    dispatch.bytes -= graph.type(part->output()).bytes() * (dispatch.half ? 1 : 2);
  }
  last_added_ = &node;
  limit_arguments(dispatch, target.device.max_argument_bytes);
  lowered_.dispatches.push_back(std::move(dispatch));
}

void GpuLowering::add_simple(const Node& node, std::string_view file,
                             std::function<void(KernelSource&)> describe,
                             const std::vector<const Node*>& fused) {
  const GpuTarget& on = target;
  add(node,
      {.kernel = std::string(file),
       .candidates = [&on](int64_t limit) { return group_sizes(on.device, limit); },
       .launch =
           [&on, file, describe = std::move(describe)](const Variant& variant) {
             KernelSource source(on, variant, {file});
             describe(source);
             return source.over_output();
           }},
      fused);
}

void GpuLowering::add_map(const Node& node, const BoundExpr& map, const Accessor& to) {
  add_simple(node, "map", [map, to](KernelSource& source) {
    source.map("map", map);
    source.writes(to);
  });
}

void GpuLowering::fill_with_zeros(const Node& node, const Accessor& to) {
  BoundExpr zeros;
  zeros.expr.constant(0, to.storage->computed_type());
  add_map(node, zeros, to);
}

void GpuLowering::copy(const Node& node, const GpuView& from, const GpuView& to) {
  if (to.shape.elements() == 0) return;
  const int lanes = from.storage->is_image() ? kChannelAxis : to.lane_axis();
  const Axes axes = Axes::of_elements(to.shape.rank(), lanes);
  const auto see = [&](const GpuView& view) {
    return from.shape == to.shape ? access(view, axes) : flattened(view);
  };
  BoundExpr identity{.operands = {see(from)}};
  identity.expr.input(0, to.storage->computed_type());
  add_map(node, identity, see(to));
  Dispatch& dispatch = lowered_.dispatches.back();
  dispatch.kernel = "copy";
  dispatch.bytes = to.shape.elements() *
                   static_cast<int64_t>(size_of(from.storage->dtype) + size_of(to.storage->dtype));
  dispatch.macs = 0;
  last_added_ = nullptr;
}

}  // namespace skiff::gpu
