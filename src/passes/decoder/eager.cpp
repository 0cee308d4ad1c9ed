#include "passes/decoder/eager.h"

#include "base/error.h"
#include "passes/passes.h"

namespace skiff::decoding {
namespace {

bool must_be_eager(const Node& node, const Probes& probes) {
  const bool folds = static_cast<bool>(probes.both[0][node.output()].constant);
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    if (!node.has(slot)) continue;
    const ValueId id = node.inputs[slot];
    // A plan is keyed by the elements that a size depends on, and by no others.
    const bool by_value = folds || info(node.op).is_shape_operand(slot);
    if (by_value ? probes.elements_vary(id) : probes.type_varies(id)) return true;
  }
  return false;
}

void prepare(Graph& graph, const ProbeInputs& inputs) {
  const Probes probes(graph, inputs);
  for (Node& node : graph.nodes) {
    const Graph* taken = taken_branch(node, probes.both[0]);
    if (taken == nullptr || taken != taken_branch(node, probes.both[1])) continue;
    ProbeInputs operands;
    for (size_t slot = 1; slot < node.inputs.size(); ++slot) {
      for (size_t i = 0; i < operands.size(); ++i) {
        operands[i].push_back(probes.both[i][node.inputs[slot]]);
      }
    }
    auto branch = std::make_shared<Graph>(*taken);
    prepare(*branch, operands);
    auto& choice = std::get<op::If>(node.op);
    (choice.then_branch.get() == taken ? choice.then_branch : choice.else_branch) = branch;
  }
  recognize_attention(graph, inputs);
  mark_eager_nodes(graph, inputs);
}

}  // namespace

void mark_eager_nodes(Graph& graph, const ProbeInputs& inputs) {
  const Probes probes(graph, inputs);
  // Each layer tends to make the same mask again.
  passes::share_equal_nodes(graph, [&](const Node& node) { return must_be_eager(node, probes); });
  remove_dead_code(graph);
  for (Node& node : graph.nodes) node.eager = must_be_eager(node, probes);
}

bool takes_cache(std::span<const TensorInfo> inputs) {
  return std::any_of(inputs.begin(), inputs.end(),
                     [](const TensorInfo& input) { return role_of(input.name) == Role::kCache; });
}

void prepare_for_steps(Graph& graph, std::span<const TensorInfo> inputs) {
  std::vector<Role> roles;
  for (const TensorInfo& input : inputs) roles.push_back(role_of(input.name));
  // An export may have baked in a batch of one, or a single token.
  for (const auto& [batch, tokens] : {std::pair{2, 2}, {1, 2}, {2, 1}, {1, 1}}) {
    try {
      Graph prepared = graph;
      prepare(prepared, probe_inputs(graph, roles, batch, tokens));
      graph = std::move(prepared);
      return;
    } catch (const Error&) {
      continue;
    }
  }
}

}  // namespace skiff::decoding
