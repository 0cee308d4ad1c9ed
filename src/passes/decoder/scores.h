// Reads the element-wise steps between attention's first product and its softmax as
// cap(product * factor) + bias, which is all that op::Attention can do there.
#pragma once

#include <optional>

#include "builder/builder.h"
#include "passes/decoder/probe.h"

namespace skiff::decoding {

/// A graph that is being replayed, with the Var that each value has become so far.
struct Replay {
  const Graph& graph;
  const Probes& probes;
  Builder& builder;
  const Uses uses{graph};
  Vars vars = Vars(graph.values.size());

  Var var(ValueId id) const { return vars[id] ? vars[id] : builder.constant(graph.constant(id)); }
  const Node* producer(ValueId id) const {
    return uses.producer[id] < 0 ? nullptr : &graph.nodes[uses.producer[id]];
  }
};

struct Scores {
  Var factor;  ///< one element, or absent
  Var bias;
  float softcap = 0;
  /// The tensors that the bias is made of.
  std::vector<ValueId> masks;
};

/// The scores after a Map whose operand `path` is those `before`; nothing if it does something
/// else. With `whole_masks`, a mask that is only the first columns of a wider one is replaced by
/// that, which all layers then share.
std::optional<Scores> after_map(const Replay& replay, const Node& map, ValueId path,
                                const Scores& before, bool whole_masks);

}  // namespace skiff::decoding
