// TopK of floats. An element and its position make one integer, which is lower the better the
// element is. A row is scanned once against the k-th best so far, which few elements beat.
#include <bit>

#include "cpu/plan_functions.h"

namespace skiff::cpu {
namespace {

/// Rises with the value. Both zeros are one, and a NaN is the largest.
uint32_t rank_of(float value) {
  const uint32_t bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffffU;
  if (magnitude > 0x7f800000U) return UINT32_MAX;
  return bits == magnitude ? 0x80000000U + magnitude : 0x80000000U - magnitude;
}

/// Leaves the keys of a row's best `k` at the start of `keys`, best first. That has `room` > k.
void select_best(const float* row, int64_t length, bool largest, int64_t k, uint64_t* keys,
                 int64_t room) {
  const uint32_t flip = largest ? UINT32_MAX : 0;
  uint64_t bar = UINT64_MAX;
  int64_t count = 0;
  for (int64_t i = 0; i < length; ++i) {
    keys[count] = uint64_t{rank_of(row[i]) ^ flip} << 32 | static_cast<uint64_t>(i);
    count += keys[count] < bar ? 1 : 0;
    if (count < room) continue;
    std::nth_element(keys, keys + k - 1, keys + count);
    bar = keys[k - 1];
    count = k;
  }
  std::nth_element(keys, keys + k - 1, keys + count);
  std::sort(keys, keys + k);
}

}  // namespace

const char* refuses_top_k(const Graph& graph, const Node& node) {
  const int64_t length = graph.shape(node.inputs[0])[node.as<op::TopK>()->axis];
  return length < UINT32_MAX ? nullptr : "the CPU kernel counts positions in 32 bits";
}

void plan_top_k(Planner& planner, const Node& node) {
  const int64_t axis = node.as<op::TopK>()->axis;
  const bool largest = node.as<op::TopK>()->largest;
  const Shape& shape = planner.graph.shape(node.inputs[0]);
  const int last = shape.rank() - 1;
  Shape order = row_major(shape.rank());
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  const Folding rows{shape, order, last, last};
  const Folding best = rows.of(planner.graph.shape(node.output()));
  const Grid input = planner.read(node.inputs[0], rows);
  const Grid values = planner.write(node.outputs[0], best);
  const Grid positions = planner.write(node.outputs[1], best);
  const int64_t length = rows.columns();
  const int64_t k = best.columns();
  const int64_t room = std::min(2 * k + 16, length + 1);
  const Scratch<uint64_t> scratch = planner.scratch<uint64_t>(room);
  const int64_t count = rows.batches();
  const int64_t tasks = std::min(count, planner.tasks_for(count * (4 * length + 100 * k)));

  const auto body = [=](const Task& task) {
    const Range part = part_of(count, tasks, task.index);
    uint64_t* keys = task.at(scratch);
    for (int64_t row = part.first; row < part.end(); ++row) {
      const float* from = input.at(task, row);
      float* to = values.at(task, row);
      auto* places = positions.at<int64_t>(task, row);
      select_best(from, length, largest, k, keys, room);
      for (int64_t i = 0; i < k; ++i) {
        places[i] = static_cast<uint32_t>(keys[i]);
        to[i] = from[places[i]];
      }
    }
  };
  planner.add({.kernel = "top_k", .tasks = tasks, .body = body});
}

}  // namespace skiff::cpu
