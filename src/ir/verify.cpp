#include "ir/verify.h"

#include "base/error.h"
#include "ir/shape_rules.h"

namespace skiff {
namespace {

/// A stored type may know more or less than its rule, as passes move nodes, but may not differ.
bool compatible(const Type& a, const Type& b) {
  return a.dtype == b.dtype &&
         (!a.ranked || !b.ranked ||
          std::equal(a.shape.begin(), a.shape.end(), b.shape.begin(), b.shape.end(), may_equal));
}

}  // namespace

void verify(const Graph& graph) {
  std::vector<bool> made(graph.values.size());
  const auto in_range = [&](ValueId id) { return id >= 0 && id < std::ssize(made); };
  const auto make = [&](ValueId id) {
    require(in_range(id) && !made[id] && !graph.is_constant(id), "value {} is made twice", id);
    made[id] = true;
  };
  const auto read = [&](ValueId id) {
    require(in_range(id) && (made[id] || graph.is_constant(id)),
            "value {} is read before it is made", id);
  };
  const auto check = [&](const Node& node) {
    for (const ValueId id : node.inputs) {
      if (id != kNone) read(id);
    }
    const std::vector<Type> types = infer_types(graph, node);
    require(types.size() == node.outputs.size(), "expected {} outputs, found {}", types.size(),
            node.outputs.size());
    for (size_t i = 0; i < types.size(); ++i) {
      make(node.outputs[i]);
      const Type& stored = graph.type(node.outputs[i]);
      require(compatible(stored, types[i]), "expected {}, found {}", types[i], stored);
    }
  };
  for (const ValueId id : graph.inputs) make(id);
  for (const Node& node : graph.nodes) {
    try {
      for (const Node& part : parts_of(node)) check(part);
    } catch (const Error&) {
      rethrow_within(describe(node));
    }
  }
  for (const ValueId id : graph.outputs) read(id);
}

}  // namespace skiff
