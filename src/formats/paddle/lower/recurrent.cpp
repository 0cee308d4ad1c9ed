// Recurrent layers, and the decoding of tagged sequences.
#include "formats/paddle/lower/families.h"

namespace skiff::paddle {
namespace {

struct Cell {
  std::string_view mode;
  op::Rnn::Cell cell;
  int64_t gates;
  int64_t order[4];  ///< Paddle's position of each gate that Rnn expects
};

constexpr Cell kCells[] = {
    {"LSTM", op::Rnn::Cell::kLstm, 4, {0, 3, 1, 2}},
    {"GRU", op::Rnn::Cell::kGru, 3, {1, 0, 2}},
    {"RNN_TANH", op::Rnn::Cell::kSimple, 1, {0}},
    {"RNN_RELU", op::Rnn::Cell::kSimple, 1, {0}},
};

const Cell& cell_of(const Call& c) {
  const std::string mode = c.text("mode", "RNN_TANH");
  for (const Cell& cell : kCells) {
    if (cell.mode == mode) return cell;
  }
  unsupported("its mode is '{}'", mode);
}

Var reorder_gates(const Cell& cell, Var stored) {
  Builder& b = stored.builder();
  const Var gates = reshape(stored, {cell.gates, -1});
  return reshape(take(gates, b.integers(std::span(cell.order, cell.gates)), 0), shape_of(stored));
}

op::Rnn layer_of(const Cell& cell, int64_t directions, DType dtype) {
  op::Rnn layer{.cell = cell.cell, .linear_before_reset = cell.cell == op::Rnn::Cell::kGru};
  if (directions == 2) layer.direction = op::Rnn::Direction::kBoth;
  if (cell.mode == "RNN_RELU") {
    Expr relu;
    const uint8_t arguments[] = {relu.input(0, dtype), relu.constant(0, dtype)};
    relu.apply(Fn::kMax, arguments);
    layer.activations.assign(directions, relu);
  }
  return layer;
}

/// WeightList holds (input, hidden) matrices for each layer and direction, and then their biases.
Var recurrent(const Call& c) {
  const Cell& cell = cell_of(c);
  const int64_t directions = c.flag("is_bidirec") ? 2 : 1;
  const int64_t layers = c.integer("num_layers", 1);
  const Vars stored = c.inputs("WeightList");
  const Vars initial = c.inputs("PreState");
  const int64_t first_bias = std::ssize(stored) / 2;
  require(stored.size() % (4 * directions) == 0 && first_bias / (2 * directions) == layers,
          "{} weights do not suit {} layers", stored.size(), layers);
  const size_t states = cell.cell == op::Rnn::Cell::kLstm ? 2 : 1;
  require(initial.size() == states, "expected {} initial states, found {}", states, initial.size());

  Var x = c.input("Input");
  std::vector<Vars> last(states);
  for (int64_t row = 0; row < layers * directions; row += directions) {
    const auto stacked = [&](int64_t offset) {
      Vars parts;
      for (int64_t i = row; i < row + directions; ++i)
        parts.push_back(reorder_gates(cell, stored[offset + 2 * i]));
      return stack(parts, 0);
    };
    Vars operands{x, stacked(0), stacked(1),
                  concat({stacked(first_bias), stacked(first_bias + 1)}, 1),
                  c.optional("SequenceLength")};
    for (const Var state : initial) operands.push_back(part(state, {row}, {row + directions}));
    const Vars results = c.builder().add_multi(layer_of(cell, directions, x.dtype()), operands);
    x = merge_axes(transpose(results[0], {0, 2, 1, 3}), 2, 3);
    for (size_t i = 0; i < states; ++i) last[i].push_back(results[i + 1]);
  }
  for (size_t i = 0; i < states; ++i) c.set("State", VariableValue{concat(last[i], 0)}, i);
  return x;
}

/// The best scores [B,tags] of paths that end in each tag, and for each step the tags [B,tags] that
/// the best paths came from. Past the end of a sequence a tag comes from itself.
Vars viterbi_forward(const Call& c, Var lengths, Var steps) {
  const Var emissions = c.input("Input");
  const Var transitions = c.input("Transition");
  const bool marked = c.flag("include_bos_eos_tag", true);
  const auto closed = [&](Var scores, Var step) {
    return marked ? select(equal(lengths, step + 1), scores + pick(transitions, -2, 0), scores)
                  : scores;
  };
  const Var opening = pick(emissions, 0, 1);
  const Var first = closed(marked ? opening + pick(transitions, -1, 0) : opening,
                           c.builder().scalar(0, DType::kInt64));
  const Var tags = iota(dim(emissions, 2));
  const Var no_origins = part(unsqueeze(expand(tags, shape_of(first)), {0}), {0}, {0});
  const auto advance = [&](const Vars& state) {
    const Var step = state[0] + 1;
    const Var sums = unsqueeze(state[2], {2}) + transitions;
    const Var best = reduce(ReduceKind::kMax, sums, {1}, false) + take(emissions, step, 1);
    const Var running = less(step, lengths);
    const Var origins = select(running, reduce(ReduceKind::kArgMax, sums, {1}, false), tags);
    return Vars{state[1], closed(select(running, best, state[2]), step),
                concat({state[3], unsqueeze(origins, {0})}, 0)};
  };
  return c.builder().loop(steps - 1, Var(), {first, no_origins}, advance);
}

Var viterbi_decode(const Call& c) {
  const Var lengths = unsqueeze(as_int64(c.input("Length")), {1});
  const Var steps = reduce(ReduceKind::kMax, lengths, Var(), false);
  const Vars forward = viterbi_forward(c, lengths, steps);
  const auto step_back = [&](const Vars& state) {
    const Var origins = take(forward[1], -1 - state[0], 0);
    const Var tag = c.builder().add(op::Gather{op::Indexing::kElements, 1},
                                    {origins, slice(state[2], {0}, {1}, {1})});
    return Vars{state[1], concat({tag, state[2]}, 1)};
  };
  const Var last = reduce(ReduceKind::kArgMax, forward[0], {1}, true);
  const Var path = c.builder().loop(steps - 1, Var(), {last}, step_back)[0];
  c.set("Scores", reduce(ReduceKind::kMax, forward[0], {1}, false));
  return select(less(iota(dim(path, 1)), lengths), path, 0);
}

constexpr OperatorImporter kSequences[] = {
    {"rnn", recurrent},
    {"viterbi_decode", viterbi_decode, "Path"},
};

}  // namespace

OperatorImporters sequence_importers() { return kSequences; }

}  // namespace skiff::paddle
