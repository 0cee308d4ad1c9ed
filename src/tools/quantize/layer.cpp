#include "tools/quantize/layer.h"

#include "base/math.h"
#include "ir/geometry.h"
#include "ir/shape_rules.h"

namespace skiff::tools::quantizer {

std::optional<WeightedLayer> WeightedLayer::of(const Graph& graph, size_t index) {
  const Node& node = graph.nodes[index];
  if (epilogue_of(node.op) == nullptr || !graph.is_constant(node.inputs[1]) ||
      graph.dtype(node.inputs[1]) != DType::kFloat32 ||
      (node.has(op::kBiasSlot) && !graph.is_constant(node.inputs[op::kBiasSlot]))) {
    return std::nullopt;
  }
  const Shape& shape = graph.shape(node.inputs[1]);
  const auto* conv = node.as<op::Conv>();
  const auto* transposed = node.as<op::ConvTranspose>();
  if (shape.elements() == 0 || (node.is<op::MatMul>() && shape.rank() != 2) ||
      (transposed != nullptr && transposed->groups != 1)) {
    return std::nullopt;
  }
  const int axis = conv != nullptr ? 0 : 1;
  return WeightedLayer{.node = index,
                       .outputs = shape[axis],
                       .groups = conv != nullptr ? conv->groups : 1,
                       .depth = shape.elements() / shape[axis],
                       .taps = shape.slice(2, shape.rank()).elements(),
                       .output_axis = axis};
}

std::vector<WeightedLayer> find_layers(const Graph& graph) {
  std::vector<WeightedLayer> layers;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    if (const std::optional<WeightedLayer> layer = WeightedLayer::of(graph, index))
      layers.push_back(*layer);
  }
  return layers;
}

Patches::Patches(const Graph& graph, const WeightedLayer& layer, Tensor input)
    : input_(std::move(input)), count_(input_.elements() / layer.depth) {
  const Node& node = graph.nodes[layer.node];
  if (node.is<op::MatMul>()) return;
  transposed_ = node.is<op::ConvTranspose>();
  window_ = resolve_window(node.op, input_.shape());
  Graph alone;
  const Shape output = alone.shape(
      add_node(alone, node.op,
               {alone.add_input(Type::of(input_)), alone.add_input(graph.type(node.inputs[1]))}));
  output_sizes_ = output.slice(2, output.rank());
  count_ = output[0] * output_sizes_.elements();
}

int64_t Patches::source(const Shape& output, const Shape& tap) const {
  int64_t position = 0;
  for (int axis = 0; axis < window_.rank(); ++axis) {
    const int64_t stride = window_.strides[axis];
    const int64_t reach = tap[axis] * window_.dilations[axis] - window_.pads_begin[axis];
    if (transposed_ && (output[axis] - reach) % stride != 0) return -1;
    const int64_t at =
        transposed_ ? (output[axis] - reach) / stride : output[axis] * stride + reach;
    const int64_t size = input_.shape()[axis + 2];
    if (at < 0 || at >= size) return -1;
    position = position * size + at;
  }
  return position;
}

void Patches::read(int64_t index, std::span<float> patch) const {
  const float* values = input_.values<float>().data();
  if (window_.rank() == 0) {
    std::copy_n(values + index * std::ssize(patch), patch.size(), patch.begin());
    return;
  }
  Shape output = output_sizes_;
  for (int axis = output.rank() - 1; axis >= 0; --axis) {
    output[axis] = index % output_sizes_[axis];
    index /= output_sizes_[axis];
  }
  const Shape& shape = input_.shape();
  const int64_t channels = shape[1];
  const int64_t plane = shape.slice(2, shape.rank()).elements();
  const int64_t taps = window_.kernel.elements();
  values += index * channels * plane;
  Shape tap = Shape::filled(window_.rank(), 0);
  for (int64_t number = 0; number < taps; ++number, advance(tap, window_.kernel)) {
    const int64_t at = source(output, tap);
    for (int64_t channel = 0; channel < channels; ++channel) {
      patch[channel * taps + number] = at < 0 ? 0 : values[channel * plane + at];
    }
  }
}

}  // namespace skiff::tools::quantizer
