#include "tools/onnx_writer/write.h"

namespace skiff::tools {
namespace {

/// The sizes that a run is held to. Paddle's are all free, but a convolution fixes the channels,
/// and other engines need those to choose their kernels.
std::optional<Shape> input_shape(const Graph& graph, ValueId input) {
  Type type = graph.type(input);
  if (!type.ranked) return std::nullopt;
  std::set<ValueId> same = {input};
  for (const Node& node : graph.nodes) {
    if (!node.has(0) || !same.contains(node.inputs[0])) continue;
    if (node.is<op::Quantize>() || node.is<op::Dequantize>()) same.insert(node.output());
    const auto* conv = node.as<op::Conv>();
    if (conv != nullptr && graph.type(node.inputs[1]).is_fixed()) {
      type.shape[1] = graph.shape(node.inputs[1])[1] * conv->groups;
    }
  }
  return type.shape;
}

/// ONNX wants a rank even where only a run will tell, so the declared one stands in.
std::optional<Shape> output_shape(const Type& type, const TensorInfo& declared, bool trusted) {
  if (!declared.shape) return type.ranked ? std::optional(type.shape) : std::nullopt;
  if (!type.ranked) return Shape::filled(declared.shape->rank(), kFree);
  return trusted && declared.shape->rank() == type.shape.rank() && !type.is_fixed() ? declared.shape
                                                                                    : type.shape;
}

}  // namespace

std::string write_onnx(const Network& network,
                       decltype(onnx_writer::Substitute::write) substitute) {
  const Graph graph = respelt(network.graph);
  onnx_writer::File file;
  std::vector<TensorInfo> inputs = network.inputs;
  std::vector<TensorInfo> outputs = network.outputs;
  onnx_writer::Names input_names;
  onnx_writer::Names output_names;
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i].shape = input_shape(graph, graph.inputs[i]);
    file.value_names.insert(input_names.emplace_back(inputs[i].name));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].shape =
        output_shape(graph.type(graph.outputs[i]), outputs[i], network.format == "onnx");
    // Paddle may give two tensors one name.
    outputs[i].name = output_names.emplace_back(file.unique(file.value_names, outputs[i].name));
  }
  onnx_writer::GraphProto out(file);
  emit_graph(out, graph, input_names, output_names, {out, std::move(substitute)});
  return model_bytes(out.finish(inputs, outputs), file, network.metadata);
}

}  // namespace skiff::tools
