// Recurrent layers. One GEMM projects the inputs of all time steps; what is left for each step is
// the small GEMM with the hidden state. Each sequence and direction is a task.
#include "cpu/gemm/f32_weights.h"
#include "cpu/plan_functions.h"
#include "ir/rnn_slots.h"

namespace skiff::cpu {
namespace {

using Cell = op::Rnn::Cell;
using enum rnn::Slot;

/// Rows `gates` of each direction's weights [D, G * H, depth].
F32Weights pack_gates(Planner& planner, ValueId id, Range gates) {
  const Shape& shape = planner.graph.shape(id);
  const Shape strides = planner.strides(id);
  return {planner,
          {id,
           format("gates {}+{}", gates.first, gates.count),
           gates.count,
           MatrixLayout::plain(shape[2], strides[2], strides[1], gates.first * strides[1]),
           {.batch_sizes = {shape[0]}, .batch_strides = {strides[0]}}}};
}

struct RnnLayer {
  RnnLayer(Planner& planner, const Node& node)
      : cell(node.as<op::Rnn>()->cell),
        direction(node.as<op::Rnn>()->direction),
        linear_before_reset(node.as<op::Rnn>()->linear_before_reset),
        kernels(&planner.kernels()),
        steps(planner.graph.shape(node.inputs[kX])[0]),
        sequences(planner.graph.shape(node.inputs[kX])[1]),
        directions(planner.graph.shape(node.inputs[kHiddenWeights])[0]),
        gates(planner.graph.shape(node.inputs[kHiddenWeights])[1]),
        size(planner.graph.shape(node.inputs[kHiddenWeights])[2]),
        weights(pack_gates(planner, node.inputs[kHiddenWeights],
                           {0, cell == Cell::kGru ? 2 * size : gates})),
        candidate_weights(cell == Cell::kGru
                              ? pack_gates(planner, node.inputs[kHiddenWeights], {2 * size, size})
                              : weights),
        bias(planner.read_dense(node.inputs[kBias])),
        lengths(planner.read_dense(node.inputs[kLengths])),
        wide_lengths(lengths && planner.graph.dtype(node.inputs[kLengths]) == DType::kInt64),
        first_states{planner.read_dense(node.inputs[kFirstHidden]),
                     planner.read_dense(node.inputs[kFirstCell])},
        projected(planner.temporary<float>(checked_mul(directions * steps * sequences, gates))),
        scratch(planner.scratch<float>(2 * size + gates)) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const ValueId id = node.outputs[i];
      results[i] = planner.write(id, Folding::flat(planner.graph.shape(id))).origin;
    }
  }

  int64_t length(const Task& task, int64_t sequence) const {
    if (!lengths) return steps;
    return wide_lengths ? task.at<int64_t>(lengths)[sequence] : task.at<int32_t>(lengths)[sequence];
  }

  /// Half 0 goes with the input, and half 1 with the hidden state.
  const float* bias_at(const Task& task, int64_t side, int64_t half, int64_t gate = 0) const {
    return bias ? task.at(bias) + (2 * side + half) * gates + gate : nullptr;
  }

  void apply(Opcode opcode, float* out, const float* x, const float* y = nullptr,
             const float* z = nullptr) const {
    const Source sources[] = {{x}, {y}, {z}};
    kernels->map.find(opcode)(sources, {}, {out, 0, 1, size});
  }

  /// With z and r in `sums`: hidden = candidate + z * (hidden - candidate).
  void finish_gru(const Task& task, int64_t side, const float* from_input, float* sums,
                  float* hidden) const {
    float* update = sums;
    float* reset = sums + size;
    float* candidate = sums + 2 * size;
    apply(Opcode::kSigmoid, update, update);
    apply(Opcode::kSigmoid, reset, reset);
    if (!linear_before_reset) apply(Opcode::kMul, reset, reset, hidden);
    candidate_weights.multiply(task, side, {linear_before_reset ? hidden : reset, 0, size}, 1,
                               {0, size},
                               {candidate, 0, bias_at(task, side, 1, 2 * size),
                                linear_before_reset ? nullptr : from_input});
    if (linear_before_reset) apply(Opcode::kMulAdd, candidate, candidate, reset, from_input);
    apply(Opcode::kTanh, candidate, candidate);
    apply(Opcode::kSub, hidden, hidden, candidate);
    apply(Opcode::kMulAdd, hidden, hidden, update, candidate);
  }

  void run_sequence(const Task& task) const {
    const int64_t side = task.index / sequences;
    const int64_t sequence = task.index % sequences;
    const bool reverse = direction == op::Rnn::Direction::kReverse || side == 1;
    float* states[] = {task.at(scratch), task.at(scratch) + size};
    float* sums = task.at(scratch) + 2 * size;
    std::fill_n(task.at(scratch), 2 * size, 0.0F);
    for (const int i : {0, 1}) {
      if (first_states[i])
        std::copy_n(task.at(first_states[i]) + task.index * size, size, states[i]);
    }

    const int64_t count = length(task, sequence);
    for (int64_t i = 0; i < steps; ++i) {
      const int64_t time = reverse && i < count ? count - 1 - i : i;
      float* out = task.at(results[0]) + (time * directions * sequences + task.index) * size;
      if (i >= count) {
        std::fill_n(out, size, 0.0F);
        continue;
      }
      const float* from_input =
          task.at(projected) + ((side * steps + time) * sequences + sequence) * gates;
      weights.multiply(task, side, {states[0], 0, size}, 1, {0, weights.shape.columns},
                       {sums, 0, bias_at(task, side, 1), from_input});
      switch (cell) {
        case Cell::kSimple: apply(Opcode::kTanh, states[0], sums); break;
        case Cell::kGru: finish_gru(task, side, from_input + 2 * size, sums, states[0]); break;
        case Cell::kLstm: kernels->row.lstm_cell(sums, size, states[1], states[0]); break;
      }
      std::copy_n(states[0], size, out);
    }
    for (const int i : {0, 1}) {
      if (results[i + 1]) std::copy_n(states[i], size, task.at(results[i + 1]) + task.index * size);
    }
  }

  Cell cell;
  op::Rnn::Direction direction;
  bool linear_before_reset;
  const F32Kernels* kernels;
  int64_t steps;
  int64_t sequences;
  int64_t directions;
  int64_t gates;  // G * H
  int64_t size;
  F32Weights weights;
  F32Weights candidate_weights;  // a GRU's third gate, which waits for the second
  Address bias;
  Address lengths;
  bool wide_lengths;
  Address first_states[2];
  Address projected;       // [D, T, B, G * H]
  Scratch<float> scratch;  // the two states, and the sums of the gates
  Address results[3];
};

}  // namespace

const char* refuses_rnn(const Graph& graph, const Node& node) {
  const op::Rnn& rnn = *node.as<op::Rnn>();
  if (node.has(kLengths) && size_of(graph.dtype(node.inputs[kLengths])) < 4) {
    return "lengths are not int32 or int64";
  }
  const bool plain =
      !rnn.couple_input_forget && rnn.clip == 0 && rnn.activations.empty() && !node.has(kPeepholes);
  return plain ? nullptr
               : "the CPU kernel has no peepholes, clip, coupled gates or other activations";
}

void plan_rnn(Planner& planner, const Node& node) {
  const RnnLayer layer(planner, node);
  if (layer.lengths) {
    planner.add({.kernel = "rnn_lengths", .body = [=](const Task& task) {
                   for (int64_t sequence = 0; sequence < layer.sequences; ++sequence) {
                     const int64_t length = layer.length(task, sequence);
                     require(length >= 0 && length <= layer.steps,
                             "a sequence's length must be 0 to {}, found {}", layer.steps, length);
                   }
                 }});
  }

  const Folding folding{planner.graph.shape(node.inputs[kX]), row_major(3), 0, 2};
  const Grid x = planner.read(node.inputs[kX], folding);
  const F32Weights weights = pack_gates(planner, node.inputs[kInputWeights], {0, layer.gates});
  const Tiling tiling = tile_gemm(planner, weights.shape, layer.directions, folding.rows());
  planner.add({"rnn_project", tiling.tasks(), true, [=](const Task& task) {
                 const auto [side, rows, columns] = tiling.area(task.index);
                 float* out = task.at(layer.projected) +
                              (side * tiling.rows.size + rows.first) * layer.gates + columns.first;
                 weights.multiply(task, side,
                                  {x.at(task, 0, rows.first), x.row_stride, weights.shape.depth},
                                  rows.count, columns,
                                  {out, layer.gates, layer.bias_at(task, side, 0, columns.first)});
               }});
  planner.add({"rnn_steps", layer.directions * layer.sequences, true,
               [=](const Task& task) { layer.run_sequence(task); }});
}

}  // namespace skiff::cpu
