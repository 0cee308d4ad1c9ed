#include "formats/tflite/item.h"

#include <numeric>

#include "base/math.h"

namespace skiff::tflite {
namespace {

/// Then the elements keep their order.
bool moves_only_ones(Var x, const Shape& permutation) {
  int64_t last = -1;
  for (const int64_t axis : permutation) {
    if (x.size(axis) == 1) continue;
    if (axis < last) return false;
    last = axis;
  }
  return true;
}

/// Drops some axes of size 1, and then adds others.
Var exchange_ones(Var x, const Shape& dropped, const Shape& added) {
  if (dropped.rank() > 0) x = squeeze(x, dropped);
  return added.rank() > 0 ? unsqueeze(x, added) : x;
}

Var permuted(Var x, const Shape& permutation) {
  if (x.rank() == 0) return x;
  if (!moves_only_ones(x, permutation)) return transpose(x, permutation);
  Shape sizes;
  Shape dropped;
  Shape added;
  for (int axis = 0; axis < x.rank(); ++axis) {
    sizes.push_back(x.size(permutation[axis]));
    if (x.size(axis) == 1) dropped.push_back(axis);
    if (sizes[axis] == 1) added.push_back(axis);
  }
  return sizes.is_fixed() ? reshape(x, sizes) : exchange_ones(x, dropped, added);
}

Var permuted_once(const Item& item, Var x, const Shape& permutation) {
  if (!item.transposes || !x.constant()) return permuted(x, permutation);
  Tensor& known = (*item.transposes)[{permutation.begin(), permutation.end()}];
  if (known) return x.builder().constant(known);
  const Var result = permuted(x, permutation);
  known = result.constant();
  return result;
}

int index_in(const Shape& list, int64_t value) {
  return static_cast<int>(std::find(list.begin(), list.end(), value) - list.begin());
}

}  // namespace

Shape file_order(int rank) {
  Shape order = Shape::filled(rank, 0);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Shape channels_first(int rank) {
  Shape order = file_order(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

Shape Item::axes() const { return order.rank() > 0 ? order : file_order(rank()); }

int Item::position(int64_t axis) const { return index_in(axes(), normalize_axis(axis, rank())); }

Var Item::positions() const {
  Shape list;
  for (int axis = 0; axis < rank(); ++axis) list.push_back(position(axis));
  return Integers(list).in(var.builder());
}

Var Item::in_order(const Shape& wanted) const {
  require(wanted.rank() == rank(), "expected {} axes, found {}", wanted.rank(), var.type());
  if (wanted == axes()) return var;
  Shape permutation;
  for (const int64_t axis : wanted) permutation.push_back(position(axis));
  if (levels.empty()) return permuted_once(*this, var, permutation);
  return var.builder().add(op::Dequantize{},
                           {permuted_once(*this, levels[0], permutation),
                            permuted(levels[1], permutation), permuted(levels[2], permutation)});
}

Var Item::in_file_order() const { return order.rank() == 0 ? var : in_order(file_order(rank())); }

Var Item::folded() const {
  if (levels.empty()) return in_file_order();
  return with((cast(levels[0], DType::kFloat32) - cast(levels[2], DType::kFloat32)) * levels[1])
      .in_file_order();
}

Item Item::regrouped(const Shape& sources) const {
  Shape dropped;
  Shape kept;  // the result's axes, in their present order
  const Shape own = axes();
  for (int axis = 0; axis < rank(); ++axis) {
    const int target = index_in(sources, own[axis]);
    target == sources.rank() ? dropped.push_back(axis) : kept.push_back(target);
  }
  Shape added;
  for (int axis = 0; axis < sources.rank(); ++axis) {
    if (sources[axis] < 0) added.push_back(axis);
  }
  // A new axis may go anywhere, so it goes where the file has it.
  Item result;
  const int64_t* next = kept.begin();
  for (int axis = 0; axis < sources.rank(); ++axis) {
    result.order.push_back(sources[axis] < 0 ? axis : *next++);
  }
  if (result.order == file_order(sources.rank())) result.order = {};
  if (levels.empty()) {
    result.var = exchange_ones(var, dropped, added);
  } else {
    for (const Var part : levels) {
      result.levels.push_back(part.rank() == rank() && (rank() > 0 || part == levels[0])
                                  ? exchange_ones(part, dropped, added)
                                  : part);
    }
    result.var = var.builder().add_multi(op::Dequantize{}, result.levels)[0];
  }
  if (dropped.rank() + added.rank() == 0) result.transposes = transposes;
  return result;
}

Aligned::Aligned(const Items& items) {
  const auto is_ordered = [](const Item& item) { return item.order.rank() > 0; };
  int rank = 0;
  if (std::any_of(items.begin(), items.end(), is_ordered)) {
    for (const Item& item : items) rank = std::max(rank, item.rank());
  }
  for (const Item& item : items) {
    if (item.order.rank() != rank || item.is_constant()) continue;
    if (order.rank() == 0 || item.order == channels_first(rank)) order = item.order;
  }
  for (const Item& item : items) {
    if (order.rank() == 0 || item.rank() == 0) {
      vars.push_back(item.in_file_order());
      continue;
    }
    Shape sources = Shape::filled(rank - item.rank(), -1);
    for (const int64_t axis : file_order(item.rank())) sources.push_back(axis);
    vars.push_back((item.rank() == rank ? item : item.regrouped(sources)).in_order(order));
  }
}

}  // namespace skiff::tflite
