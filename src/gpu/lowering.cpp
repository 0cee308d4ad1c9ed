#include "gpu/lowering.h"

#include "base/hash.h"
#include "base/math.h"
#include "gpu/kernel_table.h"
#include "ir/cost.h"

namespace skiff::opencl {
namespace {

uint64_t hash_shape(const Shape& shape, uint64_t seed) {
  return hash_bytes(std::as_bytes(std::span(shape.begin(), shape.end())), seed + 1);
}

/// The type in which kernels load and store a store's elements.
DType computed_type(const Store& store) {
  return is_float(store.dtype) ? DType::kFloat32 : store.dtype;
}

/// Compiles in the sizes of a step that would otherwise have more arguments than the device takes.
void limit_arguments(Step& step, int64_t most_bytes) {
  step.launch = [launch = std::move(step.launch), most_bytes](Variant variant) {
    Launch wanted = launch(variant);
    if (wanted.argument_bytes() <= most_bytes) return wanted;
    variant.baked = 1;
    return launch(variant);
  };
}

}  // namespace

Schedule lower(const Target& target, const Graph& region, const Fp32Layers& fp32_layers,
               bool fixed_shapes) {
  Lowering lowering(target, region, fp32_layers, fixed_shapes);
  for (const Node& node : region.nodes) find_kernel(node)->lower(lowering, node);
  return lowering.finish();
}

Lowering::Lowering(const Target& the_target, const Graph& region, const Fp32Layers& fp32_layers,
                   bool has_fixed_shapes)
    : target(the_target),
      graph(region),
      fixed_shapes(has_fixed_shapes),
      fp32_layers_(fp32_layers),
      views_(graph.values.size()),
      wide_(target.half ? find_wide_values(graph, fp32_layers)
                        : std::vector<bool>(graph.values.size(), true)),
      written_through_(graph.values.size()),
      readers_(graph.values.size()),
      producers_(graph.values.size()) {
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) producers_[id] = &node;
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      if (node.has(slot)) readers_[node.inputs[slot]].emplace_back(&node, slot);
    }
  }
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    views_[graph.inputs[i]] = boundary_view(graph.inputs[i], Store::Kind::kInput, i);
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    returned_[graph.outputs[i]] = boundary_view(graph.outputs[i], Store::Kind::kOutput, i);
  }
}

Schedule Lowering::finish() {
  for (const auto& [id, output] : returned_) {
    if (views_[id].store != output.store) copy(*producers_[id], views_[id], output);
  }
  return std::move(schedule_);
}

View Lowering::boundary_view(ValueId id, Store::Kind kind, size_t index) {
  const Type& type = graph.type(id);
  Store& store = schedule_.stores.emplace_back(
      Store{.kind = kind, .dtype = type.dtype, .width = type.bytes(), .index = index});
  return {&store, type.shape, dense_strides(type.shape)};
}

View Lowering::view(ValueId id) {
  if (!views_[id]) {
    views_[id] = boundary_view(id, Store::Kind::kConstant, 0);
    views_[id].store->constant = upload(target, graph.constant(id));
  }
  return views_[id];
}

Store* Lowering::constant(Constant buffer) {
  return &schedule_.stores.emplace_back(
      Store{.kind = Store::Kind::kConstant, .constant = std::move(buffer)});
}

View Lowering::scratch(const Shape& shape, bool half, const Layout& layout) {
  return allocate(shape, half ? DType::kFloat16 : DType::kFloat32, half, layout);
}

bool Lowering::in_half(const Node& node) const {
  return target.half && !fp32_layers_.contains(node.name);
}

bool Lowering::fits_half(const Store& store) {
  return store.narrowed || store.kind == Store::Kind::kInput;
}

const Node* Lowering::sole_reader(ValueId id) const {
  return readers_[id].size() == 1 && !returned_.contains(id) ? readers_[id][0].first : nullptr;
}

const Node* Lowering::deferred(ValueId id) const {
  const auto found = deferred_.find(id);
  return found != deferred_.end() ? found->second : nullptr;
}

void Lowering::add(const Node& node, Step step, const Node* fused) {
  step.description = describe(node);
  step.half = in_half(node);
  const bool is_first_of_node = &node != last_added_;
  step.key = hash_bytes(as_bytes(step.kernel), step.half);
  for (const Node* part : {&node, fused}) {
    if (part == nullptr) continue;
    step.layers.push_back(part->name);
    if (is_first_of_node) {
      step.macs += count_macs(graph, *part);
      step.bytes += count_bytes(graph, *part) / (step.half ? 2 : 1);
    }
    // Without fixed shapes a layer is known by its name, and keeps its variant from shape to shape.
    step.key = fixed_shapes ? hash_shape(graph.shape(part->output()), step.key)
                            : hash_bytes(as_bytes(part->name), step.key);
    for (const ValueId id : part->inputs) {
      if (id != kNone && (fixed_shapes || graph.is_constant(id))) {
        step.key = hash_shape(graph.shape(id), step.key);
      }
    }
  }
  // What passes between fused nodes is neither written nor read.
  if (fused != nullptr) step.bytes -= graph.type(fused->output()).bytes() * (step.half ? 1 : 2);
  last_added_ = &node;
  limit_arguments(step, target.device.max_argument_bytes);
  schedule_.steps.push_back(std::move(step));
}

void Lowering::add_simple(const Node& node, std::string_view file,
                          std::function<void(KernelSource&)> describe) {
  const Target& on = target;
  add(node, {.kernel = std::string(file),
             .candidates = [&on](int64_t limit) { return group_sizes(on.device, limit); },
             .launch =
                 [&on, file, describe = std::move(describe)](const Variant& variant) {
                   KernelSource source(on, variant, {file});
                   describe(source);
                   return source.over_output();
                 }});
}

void Lowering::add_map(const Node& node, const Function& map, const Access& to) {
  add_simple(node, "map", [map, to](KernelSource& source) {
    source.map("map", map);
    source.writes(to);
  });
}

void Lowering::fill_with_zeros(const Node& node, const Access& to) {
  Function zeros;
  zeros.expr.constant(0, computed_type(*to.store));
  add_map(node, zeros, to);
}

void Lowering::copy(const Node& node, const View& from, const View& to) {
  if (to.shape.elements() == 0) return;
  const int lanes = from.store->is_image() ? kChannelAxis : to.lane_axis();
  const Axes axes = Axes::of_elements(to.shape.rank(), lanes);
  const auto see = [&](const View& view) {
    return from.shape == to.shape ? access(view, axes) : flattened(view);
  };
  Function identity{.operands = {see(from)}};
  identity.expr.input(0, computed_type(*to.store));
  add_map(node, identity, see(to));
  Step& step = schedule_.steps.back();
  step.kernel = "copy";
  step.bytes = to.shape.elements() *
               static_cast<int64_t>(size_of(from.store->dtype) + size_of(to.store->dtype));
  step.macs = 0;
  last_added_ = nullptr;
}

}  // namespace skiff::opencl
