#include "tools/quantize/qdq.h"

#include "ir/shape_rules.h"

#include <numeric>

namespace skiff::tools::quantizer {
namespace {

/// The Quantize of a value, to uint8, on which other engines are fastest. Its Dequantize is the
/// next node.
ValueId add_pair(Graph& graph, ValueId value, QuantParams params, const std::string& name) {
  const auto unsigned_zero = static_cast<uint8_t>(params.zero_point - INT8_MIN);
  const ValueId scale = graph.add_constant(Tensor::copy_of({}, std::span(&params.scale, 1)));
  const ValueId zero = graph.add_constant(Tensor::copy_of({}, std::span(&unsigned_zero, 1)));
  const ValueId quantized =
      add_node(graph, op::Quantize{DType::kUInt8, 0, 255}, {value, scale, zero}, name);
  add_node(graph, op::Dequantize{}, {quantized, scale, zero}, name);
  return quantized;
}

void use_integer_weights(Graph& graph, Node& node, const QuantizedWeights& integers,
                         QuantParams input) {
  Shape along = Shape::filled(integers.weights.shape().rank(), 1);
  along[node.is<op::Conv>() ? 0 : 1] = integers.scales.elements();
  node.inputs[1] = add_node(
      graph, op::Dequantize{},
      {graph.add_constant(integers.weights), graph.add_constant(integers.scales.reshaped(along)),
       graph.add_constant(Tensor::zeros(DType::kInt8, along))},
      node.name);
  Tensor bias_scales = integers.scales.clone();
  for (float& scale : bias_scales.values<float>()) scale *= input.scale;
  node.inputs[op::kBiasSlot] =
      add_node(graph, op::Dequantize{},
               {graph.add_constant(integers.bias), graph.add_constant(bias_scales)}, node.name);
}

}  // namespace

QdqGraph insert_qdq(const Graph& graph, const Int8Placement& placement,
                    const Calibration& calibration) {
  QdqGraph result{{graph.values, {}, graph.inputs, graph.outputs},
                  std::vector<ValueId>(graph.values.size())};
  std::iota(result.rounded.begin(), result.rounded.end(), 0);
  std::vector<ValueId> quantized = result.rounded;
  const auto quantize = [&](ValueId id, const std::string& name) {
    if (!placement.quantized[id]) return;
    quantized[id] = add_pair(result.graph, id, calibration.params[id], name);
    result.rounded[id] = result.graph.nodes.back().output();
  };
  for (const ValueId id : graph.inputs) quantize(id, "input");
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    Node node = graph.nodes[index];
    const bool is_integer = placement.integer_nodes[index];
    if (is_integer && calibration.weights.contains(index)) {
      use_integer_weights(result.graph, node, calibration.weights.at(index),
                          calibration.params[node.inputs[0]]);
    }
    for (ValueId& id : node.inputs) {
      // A float node reads floats where they exist anyway.
      if (id == kNone || id >= std::ssize(quantized) ||
          !(is_integer || placement.made_in_integers[id])) {
        continue;
      }
      id = node.is<op::ShapeOf>() ? quantized[id] : result.rounded[id];
    }
    result.graph.nodes.push_back(node);
    for (const ValueId id : node.outputs) quantize(id, node.name);
  }
  return result;
}

}  // namespace skiff::tools::quantizer
