// Recurrent layers, one sequence and one direction at a time, by the equations of ONNX.
#include <cmath>

#include "base/error.h"
#include "ir/rnn_slots.h"
#include "reference/kernels.h"
#include "reference/numbers.h"
#include "reference/rearrange.h"

namespace skiff::reference {
namespace {

using Cell = op::Rnn::Cell;
using Vector = std::vector<double>;
using enum rnn::Slot;

/// ONNX's names for the activations.
enum Activation : uint8_t { kF, kG, kH };

/// One of the runs of `size` elements that an operand consists of; zeros if it is absent.
Vector part_of(const Call& call, rnn::Slot slot, int64_t part, int64_t size) {
  if (!call.has(slot)) return Vector(size);
  const Tensor& all = call.input(slot);
  const auto* start =
      static_cast<const std::byte*>(all.data()) + part * size * size_of(all.dtype());
  return to_doubles(Tensor::view(all.dtype(), {size}, start));
}

Vector operator+(Vector a, const Vector& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] += b[i];
  return a;
}

Vector operator*(Vector a, const Vector& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] *= b[i];
  return a;
}

Vector one_minus(Vector a) {
  for (double& value : a) value = 1 - value;
  return a;
}

/// weights * operand + bias.
class RnnProjection {
 public:
  RnnProjection(const Vector& weights, Vector bias) : bias_(std::move(bias)) {
    const Shape shape{std::ssize(bias_), std::ssize(weights) / std::ssize(bias_)};
    columns_ = to_doubles(swap_axes(narrow({DType::kFloat64, shape}, weights), 0, 1));
  }

  Vector operator()(const Vector& operand) const {
    Vector y = bias_;
    multiply_add(1, std::ssize(y), std::ssize(operand), operand.data(), columns_.data(), y.data());
    return y;
  }

 private:
  Vector columns_;
  Vector bias_;
};

struct State {
  Vector hidden;
  Vector cell;
};

/// One direction of a layer.
class RnnDirection {
 public:
  RnnDirection(const op::Rnn& rnn, const Call& call, int64_t direction) : rnn_(rnn) {
    const int64_t inputs = call.input(kX).shape()[2];
    const int64_t size = call.input(kHiddenWeights).shape()[2];
    const int64_t gates = call.input(kHiddenWeights).shape()[1] / size;
    for (int64_t gate = 0; gate < gates; ++gate) {
      const int64_t part = direction * gates + gate;
      const int64_t bias = 2 * direction * gates + gate;
      from_input_.emplace_back(part_of(call, kInputWeights, part, size * inputs),
                               part_of(call, kBias, bias, size));
      from_hidden_.emplace_back(part_of(call, kHiddenWeights, part, size * size),
                                part_of(call, kBias, bias + gates, size));
    }
    for (int64_t gate = 0; gate < 3 && rnn.cell == Cell::kLstm; ++gate) {
      peepholes_.push_back(part_of(call, kPeepholes, direction * 3 + gate, size));
    }
    first_activation_ = direction * std::min<int64_t>(gates, rnn.cell == Cell::kGru ? 2 : 3);
  }

  void step(const Vector& x, State& state) const {
    switch (rnn_.cell) {
      case Cell::kSimple: state.hidden = activate(kF, clip(gate(0, x, state))); break;
      case Cell::kGru: step_gru(x, state); break;
      case Cell::kLstm: step_lstm(x, state); break;
    }
  }

 private:
  Vector gate(size_t index, const Vector& x, const State& state) const {
    return from_input_[index](x) + from_hidden_[index](state.hidden);
  }

  void step_gru(const Vector& x, State& state) const {
    const Vector update = activate(kF, clip(gate(0, x, state)));
    const Vector reset = activate(kF, clip(gate(1, x, state)));
    const Vector recalled = rnn_.linear_before_reset ? reset * from_hidden_[2](state.hidden)
                                                     : from_hidden_[2](reset * state.hidden);
    const Vector candidate = activate(kG, clip(from_input_[2](x) + recalled));
    state.hidden = one_minus(update) * candidate + update * state.hidden;
  }

  void step_lstm(const Vector& x, State& state) const {
    const auto peeping_gate = [&](size_t index) {
      return activate(kF, clip(gate(index, x, state) + peepholes_[index] * state.cell));
    };
    const Vector input = peeping_gate(0);
    const Vector forget = rnn_.couple_input_forget ? one_minus(input) : peeping_gate(2);
    state.cell = forget * state.cell + input * activate(kG, clip(gate(3, x, state)));
    state.hidden = peeping_gate(1) * activate(kH, state.cell);
  }

  Vector clip(Vector values) const {
    const double bound = rnn_.clip;
    if (bound > 0) {
      for (double& value : values) value = std::clamp(value, -bound, bound);
    }
    return values;
  }

  Vector activate(Activation which, Vector values) const {
    if (!rnn_.activations.empty()) {
      const Expr& expr = rnn_.activations[first_activation_ + which];
      const Tensor operand = narrow({expr.dtype(), {std::ssize(values)}}, values);
      return to_doubles(map(expr, {&operand, 1}, operand.shape()));
    }
    const bool sigmoid = which == kF && rnn_.cell != Cell::kSimple;
    for (double& value : values) value = sigmoid ? 1 / (1 + std::exp(-value)) : std::tanh(value);
    return values;
  }

  const op::Rnn& rnn_;
  std::vector<RnnProjection> from_input_;   ///< for each gate
  std::vector<RnnProjection> from_hidden_;  ///< for each gate
  std::vector<Vector> peepholes_;
  int64_t first_activation_ = 0;
};

std::vector<int64_t> sequence_lengths(const Call& call) {
  const Shape& shape = call.input(kX).shape();
  std::vector<int64_t> lengths(shape[1], shape[0]);
  if (call.has(kLengths)) lengths = to_integers(call.input(kLengths));
  for (const int64_t length : lengths) {
    require(length >= 0 && length <= shape[0], "a sequence's length must be 0 to {}, found {}",
            shape[0], length);
  }
  return lengths;
}

}  // namespace

std::vector<Tensor> compute(const op::Rnn& rnn, const Call& call) {
  const Shape& shape = call.output().shape;
  const int64_t directions = shape[1];
  const int64_t batch = shape[2];
  const int64_t size = shape[3];
  const int64_t inputs = call.input(kX).shape()[2];
  const std::vector<int64_t> lengths = sequence_lengths(call);

  Vector y(shape.elements());
  State last;
  for (int64_t direction = 0; direction < directions; ++direction) {
    const RnnDirection layer(rnn, call, direction);
    const bool backwards = direction == 1 || rnn.direction == op::Rnn::Direction::kReverse;
    for (int64_t sequence = 0; sequence < batch; ++sequence) {
      const int64_t row = direction * batch + sequence;
      State state{part_of(call, kFirstHidden, row, size), part_of(call, kFirstCell, row, size)};
      for (int64_t step = 0; step < lengths[sequence]; ++step) {
        const int64_t time = backwards ? lengths[sequence] - 1 - step : step;
        layer.step(part_of(call, kX, time * batch + sequence, inputs), state);
        std::copy_n(state.hidden.begin(), size, &y[(time * directions * batch + row) * size]);
      }
      last.hidden.insert(last.hidden.end(), state.hidden.begin(), state.hidden.end());
      last.cell.insert(last.cell.end(), state.cell.begin(), state.cell.end());
    }
  }
  std::vector<Tensor> outputs{narrow(call.output(0), y), narrow(call.output(1), last.hidden)};
  if (rnn.cell == Cell::kLstm) outputs.push_back(narrow(call.output(2), last.cell));
  return outputs;
}

}  // namespace skiff::reference
