#include "reference/evaluate.h"

#include <algorithm>

#include "base/components.h"
#include "base/error.h"
#include "reference/kernels.h"

namespace skiff::reference {
namespace {

/// Importers, and the passes for quantised layers, fold whatever they compose.
constexpr bool kComposesAnyOperator = has_component("onnx") || has_component("paddle") ||
                                      has_component("nb") || has_component("int8");

Tensor compute(const op::If& /*branch*/, const Call& /*call*/) {
  unsupported("an If needs the runtime");
}

Tensor compute(const op::Loop& /*loop*/, const Call& /*call*/) {
  unsupported("a Loop needs the runtime");
}

bool gives_nothing(const Graph& graph, const Node& node) {
  return std::all_of(node.outputs.begin(), node.outputs.end(), [&](ValueId id) {
    return graph.type(id).is_fixed() && graph.shape(id).elements() == 0;
  });
}

std::vector<Tensor> evaluate_within(const Node& node, const std::vector<Tensor>& values) {
  std::vector<Tensor> operands;
  operands.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) operands.push_back(id == kNone ? Tensor() : values[id]);
  try {
    return evaluate(node.op, operands);
  } catch (const Error&) {
    rethrow_within(describe(node));
  }
}

}  // namespace

std::vector<Tensor> evaluate(const Op& op, std::span<const Tensor> inputs) {
  Graph graph;
  graph.values.reserve(inputs.size() + 1);
  std::vector<ValueId> operands;
  operands.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    require(input.opencl_buffer() == nullptr, "an operand is needed on the host");
    operands.push_back(input ? graph.add_constant(input) : kNone);
  }
  graph.add_node(op, std::move(operands));
  const Node& node = graph.nodes.back();

  if (gives_nothing(graph, node)) {
    std::vector<Tensor> empty;
    for (const ValueId id : node.outputs) empty.emplace_back(graph.dtype(id), graph.shape(id));
    return empty;
  }
  const Call call{graph, node};
  return std::visit(
      [&]<class T>(const T& which) -> std::vector<Tensor> {
        if constexpr (kComposesAnyOperator || has_operator(kOps[kOpIndex<T>].name)) {
          return std::vector<Tensor>{compute(which, call)};
        } else {
          unsupported("this build lacks {}: add the model to `skiff tailor`", info(op).name);
        }
      },
      node.op);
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
    std::vector<Tensor> results = evaluate_within(node, values);
    for (size_t i = 0; i < results.size(); ++i) values[node.outputs[i]] = std::move(results[i]);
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
