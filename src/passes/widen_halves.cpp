// A half-precision file says how its weights are stored. How it is computed is the predictor's
// choice, so back ends see one float type.
#include "base/convert.h"
#include "ir/shape_rules.h"
#include "passes/passes.h"

namespace skiff::passes {
namespace {

bool is_half(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBFloat16; }

void widen(Expr& expr) {
  for (Term& term : expr.terms) {
    if (is_half(term.dtype)) term.dtype = DType::kFloat32;
  }
}

op::Map conversion(DType from, DType to) {
  Expr expr;
  expr.add({Fn::kCast, to, {expr.input(0, from)}});
  return {expr};
}

void widen_graph(Graph& graph) {
  for (Value& value : graph.values) {
    if (!is_half(value.type.dtype)) continue;
    value.type.dtype = DType::kFloat32;
    if (value.constant) value.constant = convert(value.constant, DType::kFloat32);
  }
  for (Node& node : graph.nodes) {
    if (auto* map = std::get_if<op::Map>(&node.op)) widen(map->expr);
    if (Expr* epilogue = epilogue_of(node.op)) widen(*epilogue);
    if (auto* rnn = std::get_if<op::Rnn>(&node.op)) {
      for (Expr& activation : rnn->activations) widen(activation);
    }
    change_subgraphs(node, widen_graph);
  }
}

}  // namespace

void widen_halves(Graph& graph) {
  std::vector<Type> declared;
  declared.reserve(graph.values.size());
  for (const Value& value : graph.values) declared.push_back(value.type);
  widen_graph(graph);
  for (ValueId& id : graph.inputs) {
    const ValueId wide = id;
    if (!is_half(declared[wide].dtype)) continue;
    id = graph.add_value(declared[wide]);
    graph.nodes.insert(graph.nodes.begin(),
                       {conversion(declared[wide].dtype, DType::kFloat32), {id}, {wide}, "input"});
  }
  for (ValueId& id : graph.outputs) {
    const DType dtype = declared[id].dtype;
    if (is_half(dtype)) id = add_node(graph, conversion(DType::kFloat32, dtype), {id}, "output");
  }
}

}  // namespace skiff::passes
