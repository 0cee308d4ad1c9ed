// RNN, GRU and LSTM.
#include "base/convert.h"
#include "builder/shaping.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

using Cell = op::Rnn::Cell;

/// Builds the activation on one number, and joins the resulting Maps into one expression.
Expr activation_expr(const NamedActivation& activation, float alpha, float beta, DType dtype) {
  Builder builder;
  const Graph graph = builder.finish({activation.apply(builder.input({dtype}), alpha, beta)});
  Expr expr;
  std::vector<uint8_t> terms(graph.values.size(), expr.input(0, dtype));
  for (const Node& node : graph.nodes) {
    std::vector<uint8_t> operands;
    for (const ValueId id : node.inputs) {
      operands.push_back(graph.is_constant(id)
                             ? expr.constant(to_doubles(graph.constant(id))[0], graph.dtype(id))
                             : terms[id]);
    }
    terms[node.output()] = expr.splice(node.as<op::Map>()->expr, operands);
  }
  expr.finish(terms[graph.outputs[0]]);
  return expr;
}

/// Empty if they are the usual ones, which kernels have a faster path for.
std::vector<Expr> activations_of(const Call& node, const op::Rnn& rnn) {
  const std::vector<std::string_view> names = node.texts("activations");
  const std::vector<float> alphas = node.numbers("activation_alpha");
  const std::vector<float> betas = node.numbers("activation_beta");
  const size_t each = static_cast<size_t>(rnn.cell) + 1;
  const size_t needed = rnn.direction == op::Rnn::Direction::kBoth ? 2 * each : each;
  if (names.empty()) return {};
  require(names.size() >= needed, "expected {} activations, found {}", needed, names.size());
  // The lists of parameters have entries only for the activations that take one.
  size_t next_alpha = 0;
  size_t next_beta = 0;
  bool usual = true;
  std::vector<Expr> exprs;
  for (size_t i = 0; i < needed; ++i) {
    const NamedActivation& activation = find_activation(names[i]);
    usual &= activation.name == (i % each == 0 && each > 1 ? "Sigmoid" : "Tanh");
    const bool has_alpha = activation.parameters > 0 && next_alpha < alphas.size();
    const bool has_beta = activation.parameters > 1 && next_beta < betas.size();
    exprs.push_back(activation_expr(activation, has_alpha ? alphas[next_alpha++] : activation.alpha,
                                    has_beta ? betas[next_beta++] : activation.beta,
                                    node[0].dtype()));
  }
  return usual ? std::vector<Expr>() : exprs;
}

template <Cell kCell>
Vars layer(const Call& node) {
  return recur(node, kCell, node[1], node[2]);
}

constexpr Lowering kRecurrent[] = {
    {"GRU", layer<Cell::kGru>},
    {"LSTM", layer<Cell::kLstm>},
    {"RNN", layer<Cell::kSimple>},
};

}  // namespace

Vars recur(const Call& node, Cell cell, Var weights, Var recurrence) {
  op::Rnn rnn{.cell = cell,
              .direction = node.choice<op::Rnn::Direction>("direction",
                                                           {"forward", "reverse", "bidirectional"}),
              .linear_before_reset = node.flag("linear_before_reset"),
              .couple_input_forget = node.flag("input_forget"),
              .clip = node.number("clip", 0)};
  rnn.activations = activations_of(node, rnn);
  const bool batch_first = node.flag("layout");
  const auto swapped = [&](Var x) { return x && batch_first ? transpose(x, {1, 0, 2}) : x; };
  Vars results = node.builder().add_multi(
      rnn, Vars{swapped(node[0]), weights, recurrence, node.optional(3), node.optional(4),
                swapped(node.optional(5)), swapped(node.optional(6)), node.optional(7)});
  if (batch_first) results[0] = transpose(results[0], {2, 0, 1, 3});
  for (size_t i = 1; i < results.size(); ++i) results[i] = swapped(results[i]);
  return results;
}

Lowerings recurrent_lowerings() { return kRecurrent; }

}  // namespace skiff::onnx
