#include "reference/evaluate.h"

#include <algorithm>

#include "base/components.h"
#include "base/error.h"
#include "ir/shape_rules.h"
#include "reference/kernels.h"

namespace skiff::reference {
namespace {

/// Importers, and the passes for quantised layers, fold whatever they compose.
constexpr bool kComposesAnyOperator = kHasImporter || has_component("int8");

/// No pass composes the operators on packed weights, and only ONNX has blocks.
template <class T>
constexpr bool has_reference_kernel() {
  if (std::is_same_v<T, op::DequantizeBlocks>) return has_component("onnx");
  const bool is_packed = std::is_same_v<T, op::PackedMatMul> || std::is_same_v<T, op::PackedGather>;
  return (kComposesAnyOperator && !is_packed) || has_operator(kOps[kOpIndex<T>].name);
}

// A trimmed build may call none of these.
[[maybe_unused]] Tensor compute(const op::If& /*branch*/, const Call& /*call*/) {
  unsupported("an If needs the runtime");
}

[[maybe_unused]] Tensor compute(const op::Loop& /*loop*/, const Call& /*call*/) {
  unsupported("a Loop needs the runtime");
}

[[maybe_unused]] Tensor compute(const op::Custom& /*custom*/, const Call& /*call*/) {
  unsupported("a custom operator needs the runtime");
}

[[maybe_unused]] Tensor compute(const op::Composite& /*composite*/, const Call& /*call*/) {
  unsupported("a Composite needs its graph");
}

bool gives_nothing(const Graph& graph, const Node& node) {
  return std::all_of(node.outputs.begin(), node.outputs.end(), [&](ValueId id) {
    return graph.type(id).is_fixed() && graph.shape(id).elements() == 0;
  });
}

/// One node, whose operands are constants.
Graph graph_of(const Op& op, std::span<const Tensor> inputs) {
  Graph graph;
  graph.values.reserve(inputs.size() + 1);
  std::vector<ValueId> operands;
  operands.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    require(input.opencl_buffer() == nullptr, "an operand is needed on the host");
    operands.push_back(input ? graph.add_constant(input) : kNone);
  }
  add_node(graph, op, std::move(operands));
  return graph;
}

}  // namespace

std::vector<Type> result_types(const Op& op, std::span<const Tensor> inputs) {
  const Graph graph = graph_of(op, inputs);
  std::vector<Type> types;
  for (const ValueId id : graph.nodes.back().outputs) types.push_back(graph.type(id));
  return types;
}

std::vector<Tensor> evaluate(const Op& op, std::span<const Tensor> inputs) {
  const Graph graph = graph_of(op, inputs);
  const Node& node = graph.nodes.back();

  if (gives_nothing(graph, node)) {
    std::vector<Tensor> empty;
    for (const ValueId id : node.outputs) empty.emplace_back(graph.dtype(id), graph.shape(id));
    return empty;
  }
  const Call call{graph, node};
  return std::visit(
      [&]<class T>(const T& which) -> std::vector<Tensor> {
        if constexpr (has_reference_kernel<T>()) {
          return std::vector<Tensor>{compute(which, call)};
        } else {
          unsupported("this build lacks {}: add the model to `skiff tailor`", info(op).name);
        }
      },
      node.op);
}

void evaluate(const Graph& graph, const Node& node, std::span<Tensor> values) {
  for (const Node& part : parts_of(node)) {
    std::vector<Tensor> operands;
    operands.reserve(part.inputs.size());
    for (const ValueId id : part.inputs) {
      operands.push_back(id == kNone ? Tensor() : values[id] ? values[id] : graph.constant(id));
    }
    try {
      std::vector<Tensor> results = evaluate(part.op, operands);
      for (size_t i = 0; i < results.size(); ++i) values[part.outputs[i]] = std::move(results[i]);
    } catch (const Error&) {
      rethrow_within(describe(part));
    }
  }
}

std::vector<Tensor> evaluate(const Graph& graph, std::span<const Tensor> inputs) {
  require(inputs.size() == graph.inputs.size(), "expected {} inputs, found {}", graph.inputs.size(),
          inputs.size());
  std::vector<Tensor> values;
  values.reserve(graph.values.size());
  for (const Value& value : graph.values) values.push_back(value.constant);
  for (size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i]] = inputs[i];

  const Uses uses(graph);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    evaluate(graph, node, values);
    for (const ValueId id : node.inputs) {
      if (id != kNone && uses.last[id] == index) values[id] = {};
    }
  }

  std::vector<Tensor> outputs;
  outputs.reserve(graph.outputs.size());
  for (const ValueId id : graph.outputs) outputs.push_back(values[id]);
  return outputs;
}

}  // namespace skiff::reference
