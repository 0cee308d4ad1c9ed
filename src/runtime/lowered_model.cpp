#include "runtime/lowered_model.h"

#include <algorithm>

#include "base/components.h"
#include "base/error.h"
#include "ir/nested.h"
#include "passes/decoder/eager.h"
#include "passes/optimize.h"
#include "passes/passes.h"
#include "passes/weights/weights.h"

namespace skiff {
namespace {

std::vector<std::string> quantized_layers_in_floats(const Graph& neutral, const Graph& graph) {
  const Uses uses(neutral);
  const auto is_dequantized = [&](ValueId id) {
    while (uses.producer[id] >= 0) {
      const Node& source = neutral.nodes[uses.producer[id]];
      if (info(source.op).kind != OpInfo::kMovement) return source.is<op::Dequantize>();
      id = source.inputs[0];
    }
    return false;
  };
  std::vector<std::string> in_floats;
  for (const Node& node : graph.nodes) {
    if (epilogue_of(node.op) == nullptr || integers_of(node.op) != nullptr) continue;
    in_floats.push_back(describe(node));
  }
  std::sort(in_floats.begin(), in_floats.end());
  std::vector<std::string> names;
  for (const Node& layer : neutral.nodes) {
    if (epilogue_of(layer.op) != nullptr && is_dequantized(layer.inputs[0]) &&
        is_dequantized(layer.inputs[1]) &&
        std::binary_search(in_floats.begin(), in_floats.end(), describe(layer))) {
      names.push_back(layer.name);
    }
  }
  return names;
}

}  // namespace

Graph lowered(Graph neutral, LoweringOptions::Quantized form, const PassObserver& observer) {
  if constexpr (has_operator("PackedMatMul")) {
    if (form == LoweringOptions::Quantized::kFloats) passes::keep_inputs_exact(neutral);
  }
  if (!is_quantized(neutral)) return neutral;
  if constexpr (!has_component("int8")) unsupported("this build runs no quantised models");
  switch (form) {
    case LoweringOptions::Quantized::kFloats: lower_to_floats(neutral, observer); break;
    case LoweringOptions::Quantized::kFaster: lower_to_faster(neutral, observer); break;
    case LoweringOptions::Quantized::kIntegers: lower_to_integers(neutral, observer); break;
  }
  return neutral;
}

void prepare_for_accelerator(Graph& graph) {
  if constexpr (has_operator("Attention") || has_operator("UpdateCache")) {
    if (has_attention(graph)) passes::spell_out_attention(graph);
  }
  constexpr bool kHasDevice = has_component("opencl") || has_component("fpga");
  if constexpr (kHasDevice && has_operator("PackedMatMul")) passes::unpack_all_but_codes(graph);
}

void prepare_for_host(Graph& graph, std::span<const TensorInfo> inputs) {
  if constexpr (has_component("decoder")) {
    if (decoding::takes_cache(inputs)) decoding::prepare_for_steps(graph, inputs);
  }
}

LoweredModel::LoweredModel(const Graph& neutral, Graph graph)
    : weight_bytes(constant_bytes({&neutral, &graph})),
      float_layers(is_quantized(neutral) ? quantized_layers_in_floats(neutral, graph)
                                         : std::vector<std::string>()),
      has_integers(skiff::has_integers(graph)),
      staged(std::move(graph)) {}

}  // namespace skiff
