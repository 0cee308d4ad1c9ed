// Element-wise work needs no patterns: an expression is spliced into the Map that alone reads its
// result, and a Map into the Conv or MatMul before it.
#include <optional>

#include "passes/passes.h"

namespace skiff::passes {
namespace {

bool contains(const std::vector<ValueId>& ids, ValueId id) {
  return std::find(ids.begin(), ids.end(), id) != ids.end();
}

/// An expression under construction, with its operands.
struct Fused {
  Expr expr;
  std::vector<ValueId> operands;

  uint8_t input(const Graph& graph, ValueId id) {
    const auto position = std::find(operands.begin(), operands.end(), id) - operands.begin();
    if (position == std::ssize(operands)) operands.push_back(id);
    return expr.input(position, graph.dtype(id));
  }

  /// Appends a Map. Its operand `inner`, if any, is the term `inner_term`.
  uint8_t append(const Graph& graph, const Node& map, ValueId inner = kNone,
                 uint8_t inner_term = 0) {
    std::vector<uint8_t> terms;
    terms.reserve(map.inputs.size());
    for (const ValueId id : map.inputs)
      terms.push_back(id == inner ? inner_term : input(graph, id));
    return expr.splice(map.as<op::Map>()->expr, terms);
  }
};

/// Whether `outer` is sure to have no more elements than `inner`, whose result it reads.
bool keeps_size(const Graph& graph, const Node& inner, const Node& outer) {
  const Type& type = graph.type(inner.output());
  return std::all_of(outer.inputs.begin(), outer.inputs.end(), [&](ValueId id) {
    return id == inner.output() || contains(inner.inputs, id) ||
           broadcasts_into(graph.type(id), type);
  });
}

std::optional<Fused> fused_maps(const Graph& graph, const Node& inner, const Node& outer) {
  const size_t terms =
      inner.as<op::Map>()->expr.terms.size() + outer.as<op::Map>()->expr.terms.size();
  if (terms > Expr::kMaxTerms || !keeps_size(graph, inner, outer)) return std::nullopt;
  Fused fused;
  fused.expr.terms.reserve(terms);
  const uint8_t inner_term = fused.append(graph, inner);
  fused.expr.finish(fused.append(graph, outer, inner.output(), inner_term));
  if (fused.operands.size() > Expr::kMaxOperands) return std::nullopt;
  return fused;
}

/// Fuses one of its producers into a Map, if there is one that can be.
bool fuse_one(Graph& graph, Uses& uses, Node& outer) {
  for (const ValueId id : outer.inputs) {
    if (uses.producer[id] < 0 || uses.count[id] != 1) continue;
    const Node& inner = graph.nodes[uses.producer[id]];
    if (!inner.is<op::Map>()) continue;
    std::optional<Fused> fused = fused_maps(graph, inner, outer);
    if (!fused) continue;
    for (const ValueId operand : inner.inputs) --uses.count[operand];
    for (const ValueId operand : outer.inputs) --uses.count[operand];
    for (const ValueId operand : fused->operands) ++uses.count[operand];
    outer.op = op::Map{std::move(fused->expr)};
    outer.inputs = std::move(fused->operands);
    return true;
  }
  return false;
}

/// Whether a Map computes in `dtype` alone, but for the conditions that it makes itself.
bool stays_in(DType dtype, const Expr& expr) {
  return std::all_of(expr.terms.begin(), expr.terms.end(), [&](const Term& term) {
    return term.dtype == dtype || (term.dtype == DType::kBool && term.fn != Fn::kInput);
  });
}

/// Renumbers the operands as if that one were moved to the front.
void make_first(Expr& expr, int64_t operand) {
  for (Term& term : expr.terms) {
    if (term.fn != Fn::kInput || term.args[0] > operand) continue;
    term.args[0] = term.args[0] == operand ? 0 : term.args[0] + 1;
  }
}

}  // namespace

void fuse_maps(Graph& graph) {
  Uses uses(graph);
  for (Node& node : graph.nodes) {
    while (node.is<op::Map>() && fuse_one(graph, uses, node)) {
    }
  }
}

void fuse_epilogues(Graph& graph) {
  const Uses uses(graph);
  for (Node& map : graph.nodes) {
    if (!map.is<op::Map>()) continue;
    const Type& type = graph.type(map.output());
    assert(type.is_fixed());
    if (type.dtype == DType::kInt8 || !stays_in(type.dtype, map.as<op::Map>()->expr)) continue;
    // Of several candidates, as at the end of a residual block, the latest has the hottest input.
    int latest = -1;
    for (const ValueId id : map.inputs) {
      if (uses.producer[id] < 0 || uses.count[id] != 1 || graph.type(id) != type) continue;
      const Expr* epilogue = epilogue_of(graph.nodes[uses.producer[id]].op);
      if (epilogue != nullptr && epilogue->empty()) latest = std::max(latest, uses.producer[id]);
    }
    if (latest < 0) continue;

    // The layer takes the Map's place, where the Map's other operands are ready.
    Node layer = std::move(graph.nodes[latest]);
    const auto own = std::find(map.inputs.begin(), map.inputs.end(), layer.output());
    Expr& epilogue = *epilogue_of(layer.op) = std::move(std::get<op::Map>(map.op).expr);
    make_first(epilogue, own - map.inputs.begin());
    map.inputs.erase(own);
    layer.inputs.insert(layer.inputs.end(), map.inputs.begin(), map.inputs.end());
    layer.outputs = std::move(map.outputs);
    map = std::move(layer);
  }
}

}  // namespace skiff::passes
