// Common subexpressions.
#include <map>
#include <numeric>

#include "base/file.h"
#include "passes/passes.h"

namespace skiff::passes {
namespace {

/// All of an operator's attributes as numbers, or nothing for one that is not shared.
std::optional<std::vector<int64_t>> attribute_key(const Node& node) {
  using Key = std::vector<int64_t>;
  if (const auto* reshape = node.as<op::Reshape>()) return Key{static_cast<int64_t>(reshape->kind)};
  if (const auto* concat = node.as<op::Concat>()) return Key{concat->axis};
  if (const auto* gather = node.as<op::Gather>()) {
    return Key{static_cast<int64_t>(gather->indexing), gather->axis};
  }
  if (const auto* transpose = node.as<op::Transpose>()) {
    return Key(transpose->permutation.begin(), transpose->permutation.end());
  }
  if (const auto* map = node.as<op::Map>()) {
    Key key;
    for (const auto& [fn, dtype, args, value] : map->expr.terms) {
      key.insert(key.end(), {static_cast<int64_t>(fn), static_cast<int64_t>(dtype), args[0],
                             args[1], args[2], std::bit_cast<int64_t>(value)});
    }
    return key;
  }
  const bool has_none = node.is<op::ShapeOf>() || node.is<op::Slice>() || node.is<op::Expand>() ||
                        node.is<op::Range>();
  return has_none ? std::optional(Key()) : std::nullopt;
}

/// For each value, the first small constant that equals it, or else itself.
std::vector<ValueId> equal_constants(const Graph& graph) {
  std::vector<ValueId> first(graph.values.size());
  std::iota(first.begin(), first.end(), 0);
  std::map<std::tuple<DType, int, std::string_view>, ValueId> seen;
  for (ValueId& id : first) {
    const Tensor& constant = graph.constant(id);
    if (!constant || constant.shape().rank() > 1 || constant.elements() > Shape::kMaxRank) continue;
    const Bytes bytes(static_cast<const std::byte*>(constant.data()), constant.bytes());
    id = seen.try_emplace({constant.dtype(), constant.shape().rank(), as_text(bytes)}, id)
             .first->second;
  }
  return first;
}

}  // namespace

void share_equal_nodes(Graph& graph, const std::function<bool(const Node&)>& wanted) {
  const std::vector<ValueId> constants = equal_constants(graph);
  std::vector<ValueId> alias(graph.values.size());
  std::iota(alias.begin(), alias.end(), 0);
  std::map<std::vector<int64_t>, ValueId> seen;
  for (Node& node : graph.nodes) {
    for (ValueId& id : node.inputs) {
      if (id != kNone) id = alias[id];
    }
    std::optional<std::vector<int64_t>> key = wanted(node) ? attribute_key(node) : std::nullopt;
    if (!key) continue;
    for (const ValueId id : node.inputs) key->push_back(id == kNone ? id : constants[id]);
    key->insert(key->end(), {std::ssize(node.inputs), static_cast<int64_t>(node.op.index())});
    alias[node.output()] = seen.try_emplace(*std::move(key), node.output()).first->second;
  }
}

void share_shape_arithmetic(Graph& graph) {
  share_equal_nodes(graph, [&](const Node& node) {
    const Type& type = graph.type(node.output());
    return type.dtype == DType::kInt64 && type.is_fixed() && type.shape.rank() <= 1 &&
           type.shape.elements() <= Shape::kMaxRank;
  });
}

}  // namespace skiff::passes
