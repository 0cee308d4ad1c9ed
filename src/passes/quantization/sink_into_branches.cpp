// ONNX Runtime's quantiser rounds a value in the graph that defines it. In a merged decoder that is
// outside the If whose branches multiply by it, where no layer could take it in, and it would be
// rounded again for every token.
#include "builder/builder.h"
#include "passes/passes.h"

namespace skiff::passes {
namespace {

/// The nodes that serve only the branches of one If, in running order.
std::vector<const Node*> private_to_branches(const Graph& graph, const Uses& uses,
                                             const Node& choice) {
  std::vector<int> inside(graph.values.size());
  for (size_t slot = 1; slot < choice.inputs.size(); ++slot) ++inside[choice.inputs[slot]];
  std::vector<const Node*> found;
  for (const Node* node = &choice; node != graph.nodes.data();) {
    --node;
    const auto is_private = [&](ValueId id) { return inside[id] == uses.count[id]; };
    if (info(node->op).kind == OpInfo::kDynamic ||
        !std::all_of(node->outputs.begin(), node->outputs.end(), is_private)) {
      continue;
    }
    found.push_back(node);
    for (const ValueId id : node->inputs) {
      if (id != kNone) ++inside[id];
    }
  }
  std::reverse(found.begin(), found.end());
  return found;
}

}  // namespace

void sink_into_branches(Graph& graph) {
  // A merged export is one If, which makes all the outputs.
  const auto choice = std::find_if(graph.nodes.rbegin(), graph.nodes.rend(),
                                   [](const Node& node) { return node.is<op::If>(); });
  if (choice == graph.nodes.rend()) return;
  const std::vector<const Node*> sunk = private_to_branches(graph, Uses(graph), *choice);
  const auto rounds = [](const Node* node) { return node->is<op::Quantize>(); };
  if (std::none_of(sunk.begin(), sunk.end(), rounds)) return;

  Builder b;
  Vars vars(graph.values.size());
  const auto operands = [&](const Vars& known, std::span<const ValueId> ids) {
    Vars found;
    for (const ValueId id : ids) {
      found.push_back(id == kNone ? Var() : known[id] ? known[id] : b.constant(graph.constant(id)));
    }
    return found;
  };
  const auto keep = [](const Node& node, const Vars& results, Vars& known) {
    for (size_t i = 0; i < node.outputs.size(); ++i) known[node.outputs[i]] = results[i];
  };
  const auto with_sunk_nodes = [&](const Graph& branch) {
    Vars inner = vars;
    for (const Node* node : sunk) {
      b.set_name(node->name);
      keep(*node, b.add_multi(node->op, operands(inner, node->inputs)), inner);
    }
    return b.replay(branch, operands(inner, std::span(choice->inputs).subspan(1)));
  };
  Vars inputs;
  for (const ValueId id : graph.inputs) inputs.push_back(vars[id] = b.input(graph.type(id)));
  const Vars outputs = b.replay(graph, inputs, [&](const Node& node, const Vars& in) {
    const auto* branches = node.as<op::If>();
    const Vars results = &node != &*choice
                             ? b.add_multi(node.op, in)
                             : b.branch(
                                   in[0], [&] { return with_sunk_nodes(*branches->then_branch); },
                                   [&] { return with_sunk_nodes(*branches->else_branch); });
    keep(node, results, vars);
    return std::optional(results);
  });
  graph = b.finish(outputs);
}

}  // namespace skiff::passes
