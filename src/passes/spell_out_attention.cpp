// Only the host has kernels for Attention and UpdateCache. Other devices get their parts.
#include "builder/attention.h"
#include "passes/passes.h"

namespace skiff::passes {

void spell_out_attention(Graph& graph) {
  Builder b;
  Vars inputs;
  for (const ValueId id : graph.inputs) inputs.push_back(b.input(graph.type(id)));
  const auto parts = [](const Node& node, const Vars& in) -> std::optional<Vars> {
    if (const auto* attention = node.as<op::Attention>()) {
      return Vars{spell_out(*attention, in).output};
    }
    if (const auto* update = node.as<op::UpdateCache>()) return Vars{spell_out(*update, in)};
    return std::nullopt;
  };
  graph = b.finish(b.replay(graph, inputs, parts));
}

}  // namespace skiff::passes
