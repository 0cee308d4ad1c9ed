// RNN, GRU and LSTM, and ONNX Runtime's dynamically quantised LSTM.
#include "base/convert.h"
#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "builder/quantization.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

using Cell = op::Rnn::Cell;
using Direction = op::Rnn::Direction;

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
  const size_t needed = rnn.direction == Direction::kBoth ? 2 * each : each;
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

/// `hidden` is the size of the state that the weights have, or kFree.
op::Rnn rnn_of(const Call& node, Cell cell, int64_t hidden) {
  const int64_t declared = node.integer("hidden_size", hidden);
  require(hidden == kFree || declared == hidden, "hidden_size is {}, but the weights have {}",
          declared, hidden);
  op::Rnn rnn{
      .cell = cell,
      .direction = node.choice<Direction>("direction", {"forward", "reverse", "bidirectional"}),
      .linear_before_reset = cell == Cell::kGru && node.integer("linear_before_reset", 0) != 0,
      .couple_input_forget = cell == Cell::kLstm && node.flag("input_forget"),
      .clip = node.number("clip", 0)};
  require(!node.has("clip") || rnn.clip > 0, "clip must be positive, found {}", rnn.clip);
  rnn.activations = activations_of(node, rnn);
  return rnn;
}

/// A sequence of length 0 has no last state, and ONNX Runtime gives zeros for it.
Var zero_if_empty(Var state, Var lengths) {
  return select(unsqueeze(less(0, lengths), {1}), state, 0);
}

template <Cell kCell>
Vars layer(const Call& node) {
  const op::Rnn rnn = rnn_of(node, kCell, node[2].size(-1));
  const bool batch_first = node.flag("layout");
  const auto swapped = [&](Var x) { return x && batch_first ? transpose(x, {1, 0, 2}) : x; };
  const Var lengths = node.optional(4);
  const Vars first = {node.optional(5), kCell == Cell::kLstm ? node.optional(6) : Var()};
  const Var peepholes = kCell == Cell::kLstm ? node.optional(7) : Var();
  Vars results =
      node.builder().add_multi(rnn, Vars{swapped(node[0]), node[1], node[2], node.optional(3),
                                         lengths, swapped(first[0]), swapped(first[1]), peepholes});
  if (batch_first) results[0] = transpose(results[0], {2, 0, 1, 3});
  for (size_t i = 1; i < results.size(); ++i) {
    if (lengths && first[i - 1]) results[i] = zero_if_empty(results[i], lengths);
    results[i] = swapped(results[i]);
  }
  return results;
}

/// One direction of a DynamicQuantizeLSTM, run forwards over x. The state is rounded over its own
/// range before each MatMul, which takes a loop of single steps.
Vars quantized_lstm_pass(const Call& node, const op::Rnn& rnn, int64_t direction, Var x,
                         Var lengths) {
  Builder& builder = node.builder();
  const auto own = [&](size_t slot) {
    return node.optional(slot) ? slice(node[slot], {direction}, {direction + 1}, {0}) : Var();
  };
  const auto weights = [&](size_t slot, size_t scale_slot) {
    return node.add(op::Dequantize{},
                    {transpose(own(slot), {0, 2, 1}), reshape(own(scale_slot), {1, -1, 1}),
                     reshape(own(scale_slot + 1), {1, -1, 1})});
  };
  const Var zeros =
      filled(builder, concat({builder.integers({1}), dim(x, 1), dim(node[2], 1)}, 0), 0, x.dtype());
  const auto first = [&](size_t slot) { return node.optional(slot) ? own(slot) : zeros; };
  const auto step = [&](const Vars& in) {
    const Vars next =
        builder.add_multi(rnn, Vars{take(x, flatten(in[0]), 0), weights(1, 8), weights(2, 10),
                                    own(3), Var(), round_dynamically(in[2]), in[4], own(7)});
    const Var goes_on = unsqueeze(less(in[0], lengths), {1});
    const Var y = select(goes_on, next[1], 0);
    const Var last = select(goes_on, next[1], in[3]);
    // A sequence that has ended still counts towards the range, with what was last written for it.
    return Vars{in[1], node.wants(0) ? y : last, last, select(goes_on, next[2], in[4]), y};
  };
  const Vars results = builder.loop(dim(x, 0), Var(), {first(5), zeros, first(6)}, step);
  const Var state_shape = shape_of(zeros);
  return {reshape(results[3], concat({dim(x, 0), state_shape}, 0)),
          reshape(results[1], state_shape),
          zero_if_empty(reshape(results[2], state_shape), lengths)};
}

Vars dynamic_quantize_lstm(const Call& node) {
  const op::Rnn rnn = rnn_of(node, Cell::kLstm, node[2].size(1));
  const int64_t directions = rnn.direction == Direction::kBoth ? 2 : 1;
  require(node[1].size(0) == directions || node[1].size(0) == kFree,
          "expected weights for {} directions, found {}", directions, node[1].type());
  Var x = node[0];
  const Var lengths =
      node.optional(4) ? cast(node[4], DType::kInt64) : expand(dim(x, 0), dim(x, 1));
  // The input is rounded all at once, as far as the longest sequence goes.
  const Var longest = reduce(op::Reduce::Kind::kMax, lengths, Var(), false);
  x = round_dynamically(select(unsqueeze(less(iota(dim(x, 0)), longest), {1, 2}), x, 0));
  Vars joined;
  for (int64_t direction = 0; direction < directions; ++direction) {
    op::Rnn forward = rnn;
    forward.direction = Direction::kForward;
    if (!rnn.activations.empty()) {
      const auto first = rnn.activations.begin() + 3 * direction;
      forward.activations.assign(first, first + 3);
    }
    const bool backwards = direction == 1 || rnn.direction == Direction::kReverse;
    Vars pass = quantized_lstm_pass(node, forward, direction,
                                    backwards ? reverse_sequences(x, lengths, 0, 1) : x, lengths);
    if (backwards) pass[0] = reverse_sequences(pass[0], lengths, 0, 2);
    for (size_t i = 0; i < joined.size(); ++i) pass[i] = concat({joined[i], pass[i]}, -3);
    joined = pass;
  }
  return joined;
}

constexpr OperatorImporter kRecurrent[] = {
    {"GRU", layer<Cell::kGru>},
    {"LSTM", layer<Cell::kLstm>},
    {"RNN", layer<Cell::kSimple>},
    {"com.microsoft.DynamicQuantizeLSTM", dynamic_quantize_lstm},
};

}  // namespace

OperatorImporters recurrent_importers() { return kRecurrent; }

}  // namespace skiff::onnx
