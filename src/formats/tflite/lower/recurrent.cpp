// LSTM, RNN and SVDF. LiteRT's cells clip, project, normalise and round in ways that op::Rnn does
// not, so a sequence is a Loop of single steps. The inputs' share is one MatMul before it.
#include "formats/tflite/lower/families.h"
#include "formats/tflite/quantization.h"

namespace skiff::tflite {
namespace {

/// One direction of a layer.
class Recurrence {
 public:
  /// `weights` is the slot of any of its matrices.
  Recurrence(const Call& layer, size_t weights, bool asymmetric)
      : call(layer), rounds_(is_hybrid(layer, 0, weights)), asymmetric_(asymmetric) {}

  /// A weight as floats. An integer cell's have their own scales.
  Var floats(size_t slot) const {
    if (!call.has(slot) || call.item(slot).var.type().shape.elements() == 0) return {};
    const TensorDef& tensor = call.input(slot);
    if (!tensor.is_quantized() && !is_float(tensor.dtype()) &&
        !tensor.quantization.scales.empty()) {
      return call.builder().add_multi(op::Dequantize{}, with_parameters(call[slot], tensor))[0];
    }
    return weights_of(call, 0, slot).folded();
  }

  /// The operands in these slots that are there, joined along their first axis.
  Var joined(size_t first, size_t count) const {
    Vars parts;
    for (size_t slot = first; slot < first + count; ++slot) {
      if (const Var part = floats(slot)) parts.push_back(part);
    }
    return parts.empty() ? Var() : concat(parts, 0);
  }

  /// x [...,in] by weights [out,in]
  Var product(Var x, Var weights, Var bias = {}) const {
    const Var rows = rounds_ ? round_over_range(x, {-1}, asymmetric_) : x;
    return call.builder().add(op::MatMul{}, {rows, transpose(weights, {1, 0}), bias});
  }

  /// `step` takes a step's inputs [B,n] and the state, and gives the next state, whose first is the
  /// output. The state is that of the variables in `slots`, each [B,size].
  Var run(Var inputs, int64_t time_axis, bool backwards, const std::vector<size_t>& slots,
          const std::function<Vars(Var, const Vars&)>& step) const {
    const bool is_sequence = inputs.rank() == 3;
    const Var batch = dim(inputs, is_sequence ? 1 - time_axis : 0);
    Vars state;
    for (const size_t slot : slots) {
      const Var first = call[slot];
      state.push_back(first.rank() == 2
                          ? first
                          : reshape(first, concat({batch, call.builder().integers({-1})}, 0)));
    }
    const auto rounded_step = [&](Var x, const Vars& old) {
      Vars next = step(x, old);
      for (size_t i = 0; i < slots.size(); ++i) next[i] = round_to(next[i], call.input(slots[i]));
      return next;
    };
    state = is_sequence ? scan(inputs, time_axis, backwards, state, rounded_step)
                        : rounded_step(inputs, state);
    for (size_t i = 0; i < slots.size(); ++i) {
      const Var kept =
          call.item(slots[i]).rank() == 2 ? state[i] : reshape(state[i], shape_of(call[slots[i]]));
      call.context.variables.assign(call.input(slots[i]), kept);
    }
    return is_sequence ? state.back() : state[0];
  }

  const Call& call;

 private:
  /// The last state, and then all the outputs.
  Vars scan(Var inputs, int64_t time_axis, bool backwards, const Vars& state,
            const std::function<Vars(Var, const Vars&)>& step) const {
    const auto in_running_order = [&](Var x) {
      return backwards ? slice(x, {-1}, {INT64_MIN}, {0}, {-1}) : x;
    };
    const Var steps = in_running_order(move_axis(inputs, time_axis, 0));
    Vars results = call.builder().loop(dim(steps, 0), Var(), state, [&](const Vars& in) {
      Vars next = step(take(steps, in[0], 0), Vars(in.begin() + 2, in.end()));
      next.push_back(next[0]);
      next.insert(next.begin(), in[1]);
      return next;
    });
    results.back() = move_axis(in_running_order(results.back()), 0, time_axis);
    return results;
  }

  bool rounds_;
  bool asymmetric_;
};

/// The operands and the options in which the forms of a layer differ.
struct Pass {
  size_t weights = 1;  ///< the first of them
  size_t state = 0;
  size_t input = 0;
  size_t second_input = 0;  ///< with `second_weights`, or 0
  size_t second_weights = 0;
  bool is_time_major = true;
  bool backwards = false;
  bool asymmetric = false;

  Pass reversed(size_t own_weights, size_t own_state) const {
    return {.weights = own_weights,
            .state = own_state,
            .is_time_major = is_time_major,
            .backwards = true,
            .asymmetric = asymmetric};
  }
};

/// x W + bias, for all steps.
Var input_share(const Recurrence& layer, const Pass& pass, size_t gates, Var bias) {
  const Var share = layer.product(layer.call[pass.input], layer.joined(pass.weights, gates), bias);
  const Var second = pass.second_input != 0 ? layer.joined(pass.second_weights, gates) : Var();
  return second ? share + layer.product(layer.call[pass.second_input], second) : share;
}

Var clipped(Var x, float bound) { return bound > 0 ? clamp(x, -bound, bound) : x; }

/// 0 activation, 1 the cell's bound, 2 the projection's. From `pass.weights` on, the gates input,
/// forget, cell and output have: 0 their weights, 4 recurrent weights, 8 peepholes (not the cell),
/// 11 biases. Then come 15 a projection and its bias. `norms` is the slot of the first gate's layer
/// normalisation. Without an input gate, that is 1 - forget.
Var lstm_pass(const Call& call, const Pass& pass, size_t norms) {
  const size_t first = pass.weights;
  const Recurrence layer(call, first + 3, pass.asymmetric);
  const bool has_input_gate = static_cast<bool>(layer.floats(first));
  const bool normalizes = static_cast<bool>(layer.floats(norms + 1));
  const int64_t cells = call.item(first + 3).size(0);
  const Var recurrent = layer.joined(first + 4, 4);
  const Var inputs = input_share(layer, pass, 4, normalizes ? Var() : layer.joined(first + 11, 4));
  const auto step = [&](Var x, const Vars& state) {
    const bool is_diagonal = recurrent.rank() == 1;
    const Var sums =
        x + (is_diagonal ? concat(Vars(has_input_gate ? 4 : 3, state[0]), 1) * recurrent
                         : layer.product(state[0], recurrent));
    const auto gate = [&](size_t which, Var cell) {
      const int64_t start = (static_cast<int64_t>(which) - (has_input_gate ? 0 : 1)) * cells;
      Var sum = part_of(sums, 1, start, start + cells);
      if (const Var peephole = cell ? layer.floats(first + 8 + std::min<size_t>(which, 2)) : Var())
        sum = sum + cell * peephole;
      if (!normalizes) return sum;
      return call.builder().add(op::Norm{.epsilon = 1e-8F}, {sum, layer.floats(norms + which),
                                                             layer.floats(first + 11 + which)});
    };
    const Var forget = apply(Fn::kSigmoid, gate(1, state[1]));
    const Var admit = has_input_gate ? apply(Fn::kSigmoid, gate(0, state[1])) : 1 - forget;
    const Var cell =
        clipped(forget * state[1] + admit * activated(gate(2, {}), call.choice(0)), call.number(1));
    const Var hidden = apply(Fn::kSigmoid, gate(3, cell)) * activated(cell, call.choice(0));
    const Var projection = layer.floats(first + 15);
    if (!projection) return Vars{hidden, cell};
    return Vars{
        clipped(layer.product(hidden, projection, layer.floats(first + 16)), call.number(2)), cell};
  };
  return layer.run(inputs, pass.is_time_major ? 0 : 1, pass.backwards, {pass.state, pass.state + 1},
                   step);
}

/// The weights are followed by the recurrent weights and the bias.
Var rnn_pass(const Call& call, const Pass& pass, int activation) {
  const Recurrence layer(call, pass.weights, pass.asymmetric);
  const Var inputs = input_share(layer, pass, 1, layer.floats(pass.weights + 2));
  const Var recurrent = layer.floats(pass.weights + 1);
  return layer.run(inputs, pass.is_time_major ? 0 : 1, pass.backwards, {pass.state},
                   [&](Var x, const Vars& state) {
                     return Vars{activated(x + layer.product(state[0], recurrent), activation)};
                   });
}

/// A second input with no weights of its own is the input of the backward pass.
void add_second_input(const Call& call, size_t slot, size_t gates, Pass& forward, Pass& backward) {
  if (!call.has(slot) || call.item(slot).var.type().shape.elements() == 0) return;
  if (!call.has(slot + gates) || call.item(slot + gates).var.type().shape.elements() == 0) {
    backward.input = slot;
    return;
  }
  forward.second_input = backward.second_input = slot;
  forward.second_weights = slot + 1;
  backward.second_weights = slot + 1 + gates;
}

Items both_directions(Var forward, Var backward, bool merges) {
  return merges ? Items{{concat({forward, backward}, -1)}} : Items{{forward}, {backward}};
}

/// 3 kind of kernel, 4 asymmetric
Var lstm(const Call& call) {
  if (call.flag(3)) unsupported("the kernel BASIC is not supported");
  return lstm_pass(call, {.state = 18, .asymmetric = call.flag(4)}, 20);
}

/// 3 time major, 4 asymmetric
Var sequence_lstm(const Call& call) {
  return lstm_pass(call, {.state = 18, .is_time_major = call.flag(3), .asymmetric = call.flag(4)},
                   20);
}

/// 3 merge the outputs, 4 time major, 5 asymmetric
Items bidirectional_lstm(const Call& call) {
  Pass forward{.state = 35,
               .is_time_major = call.op.options.number<uint8_t>(4, 1) != 0,
               .asymmetric = call.flag(5)};
  Pass backward = forward.reversed(18, 37);
  add_second_input(call, 39, 4, forward, backward);
  const size_t no_norms = call.items.size();
  return both_directions(lstm_pass(call, forward, no_norms), lstm_pass(call, backward, no_norms),
                         call.flag(3));
}

/// 0 activation, 1 asymmetric
Var rnn(const Call& call) {
  return rnn_pass(call, {.state = 4, .asymmetric = call.flag(1)}, call.choice(0));
}

/// 0 time major, 1 activation, 2 asymmetric
Var sequence_rnn(const Call& call) {
  return rnn_pass(call, {.state = 4, .is_time_major = call.flag(0), .asymmetric = call.flag(2)},
                  call.choice(1));
}

/// 0 time major, 1 activation, 2 merge the outputs, 3 asymmetric
Items bidirectional_rnn(const Call& call) {
  Pass forward{.state = 4, .is_time_major = call.flag(0), .asymmetric = call.flag(3)};
  Pass backward = forward.reversed(5, 8);
  add_second_input(call, 9, 1, forward, backward);
  return both_directions(rnn_pass(call, forward, call.choice(1)),
                         rnn_pass(call, backward, call.choice(1)), call.flag(2));
}

/// 0 rank, 1 activation, 2 asymmetric. The operands are x, weights [filters,in] and
/// [filters,memory], a bias, and the state: each filter's last results, with the newest at the end.
Var svdf(const Call& call) {
  const Recurrence layer(call, 1, call.flag(2));
  const Var over_time = layer.floats(2);
  const Var batch = dim(call[0], 0);
  const Var newest = round_to(layer.product(call[0], layer.floats(1)), call.input(4));
  const Var old = reshape(call[4], concat({batch, shape_of(over_time)}, 0));
  const Var memory = concat({part_of(old, 2, 1, kEnd), unsqueeze(newest, {2})}, 2);
  call.context.variables.assign(call.input(4), reshape(memory, shape_of(call[4])));
  const Var units = dim(over_time, 0) / static_cast<double>(call.integer(0));
  const Var terms =
      reshape(memory * over_time, concat({batch, units, call.builder().integers({-1})}, 0));
  const Var sums = reduce(op::Reduce::Kind::kSum, terms, {2}, false);
  const Var bias = bias_of(call, 4, 2, 3);
  // The integer kernel leaves the activation to the range of its output.
  return activated(bias ? sums + bias : sums, call.output().is_quantized() ? 0 : call.choice(1));
}

constexpr OperatorImporter kRecurrentImporters[] = {
    {"BIDIRECTIONAL_SEQUENCE_LSTM", bidirectional_lstm},
    {"BIDIRECTIONAL_SEQUENCE_RNN", bidirectional_rnn},
    {"LSTM", lstm},
    {"RNN", rnn},
    {"SVDF", svdf},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", sequence_lstm},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", sequence_rnn},
};

}  // namespace

OperatorImporters recurrent_importers() { return kRecurrentImporters; }

}  // namespace skiff::tflite
