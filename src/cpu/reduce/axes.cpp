#include "cpu/reduce/axes.h"

namespace skiff::cpu {
namespace {

/// The axes of `order` that are marked, or are not.
Shape filtered(const Shape& order, const Shape& marks, bool marked) {
  Shape axes;
  for (const int64_t axis : order) {
    if ((marks[axis] != 0) == marked) axes.push_back(axis);
  }
  return axes;
}

}  // namespace

Folding along(const Shape& shape, const Shape& order, const Shape& marks) {
  Folding folding{shape, filtered(order, marks, false)};
  folding.first_column_axis = folding.order.rank();
  folding.first_row_axis = std::max(folding.first_column_axis - 1, 0);
  for (const int64_t axis : filtered(order, marks, true)) folding.order.push_back(axis);
  return folding;
}

Folding across(const Shape& shape, const Shape& order, const Shape& marks) {
  int split = order.rank();
  while (split > 0 && marks[order[split - 1]] == 0) --split;
  Folding folding = along(shape, order.slice(0, split), marks);
  folding.first_row_axis = folding.first_column_axis;
  folding.first_column_axis = split;
  for (const int64_t axis : order.slice(split, order.rank())) folding.order.push_back(axis);
  return folding;
}

Grid write_reduced(Planner& planner, const Node& node, const Folding& input, const Shape& marks) {
  Folding kept = input;
  for (int axis = 0; axis < marks.rank(); ++axis) {
    if (marks[axis] != 0) kept.shape[axis] = 1;
  }
  const Shape& shape = planner.graph.shape(node.output());
  if (shape == kept.shape) return planner.write(node.output(), kept);

  Shape order;
  for (const int64_t axis : filtered(input.order, marks, false)) {
    order.push_back(axis - std::count(marks.begin(), marks.begin() + axis, 1));
  }
  const Address origin = planner.write(node.output(), {shape, order, 0, 0}).origin;
  const DType dtype = planner.graph.dtype(node.output());
  return *fold({origin, dtype, kept.shape, strides_in_order(kept.shape, kept.order)}, kept);
}

}  // namespace skiff::cpu
