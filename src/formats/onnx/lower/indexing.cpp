// Operators that pick or place elements by their positions.
#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

using op::Indexing;

template <Indexing kIndexing>
Var gather(const Call& node) {
  const int64_t axis = node.integer(kIndexing == Indexing::kPoints ? "batch_dims" : "axis", 0);
  return node.add(op::Gather{kIndexing, axis}, {node[0], node[1]});
}

template <Indexing kIndexing>
Var scatter(const Call& node) {
  const auto reduction =
      node.choice<op::Scatter::Reduction>("reduction", {"none", "add", "mul", "min", "max"});
  const int64_t axis = kIndexing == Indexing::kPoints ? 0 : node.integer("axis", 0);
  return node.add(op::Scatter{kIndexing, axis, reduction}, {node[0], node[1], node[2]});
}

/// The positions of the true elements of a list.
Var true_positions(Var list) { return squeeze(list.builder().add(op::NonZero{}, {list}), {0}); }

Var compress(const Call& node) {
  return take(node.has("axis") ? node[0] : flatten(node[0]), true_positions(node[1]),
              node.integer("axis", 0));
}

Var one_hot(const Call& node) {
  const int64_t axis = node.integer("axis", -1);
  const Var depth = cast(as_scalar(node[1]), DType::kInt64);
  Var indices = unsqueeze(cast(node[0], DType::kInt64), {axis});
  if (node.opset() >= 11) indices = select(less(indices, 0), indices + depth, indices);
  const auto value = [&](int slot) {
    return take(node[2], node.builder().scalar(slot, DType::kInt64), 0);
  };
  return select(equal(indices, along_axis(iota(depth), indices, axis)), value(1), value(0));
}

Var reverse_sequence(const Call& node) {
  const int64_t time = node.integer("time_axis", 0);
  const int64_t batch = node.integer("batch_axis", 1);
  require(time != batch, "time_axis and batch_axis are both {}", time);
  return reverse_sequences(node[0], node[1], time, batch);
}

Var tensor_scatter(const Call& node) {
  const Var cache = node[0];
  const Var update = node[1];
  const int64_t axis = node.integer("axis", -2);
  const bool circular = node.choice<bool>("mode", {"linear", "circular"});
  if (!circular && cache.ranked() && cache.rank() == 4 && (axis == 2 || axis == -2)) {
    const Var at = node.optional(2) ? node[2] : node.builder().integers({0});
    return node.add(op::UpdateCache{}, {cache, update, at});
  }
  Var positions = along_axis(iota(dim(update, axis)), update, axis);
  if (node.optional(2)) positions = positions + along_axis(node[2], update, 0);
  if (circular) positions = apply(Fn::kMod, positions, dim(cache, axis));
  return node.add(op::Scatter{Indexing::kElements, axis},
                  {cache, expand(positions, shape_of(update)), update});
}

/// The order that sorts a list. Equal elements keep theirs.
Var sorting_order(Var list) {
  return list.builder().add_multi(op::TopK{.largest = false}, Vars{list, dim(list, 0)})[1];
}

/// The order that sorts a matrix's rows as words: by each column in turn, from the last.
Var lexical_order(Var rows) {
  const auto sort_by_column = [&](const Vars& in) {
    const Var order = in[2];
    const Var column = take(rows, -1 - in[0], 1);
    return Vars{in[1], take(order, sorting_order(take(column, order, 0)), 0)};
  };
  return rows.builder().loop(dim(rows, 1), Var(), {iota(dim(rows, 0))}, sort_by_column)[0];
}

Vars unique(const Call& node) {
  Builder& builder = node.builder();
  const int64_t axis = node.integer("axis", 0);
  const Var x = node.has("axis") ? node[0] : flatten(node[0]);
  const Var rows = merge_axes(unsqueeze(move_axis(x, axis, 0), {-1}), 1, -1);
  const Var order = lexical_order(rows);
  const Var sorted = take(rows, order, 0);
  const Var same = equal(slice(sorted, {1}, {kEnd}, {0}), slice(sorted, {0}, {-1}, {0}));
  const Var repeats = reduce(op::Reduce::Kind::kMin, cast(same, DType::kInt32), {1}, false);
  const Var is_new =
      slice(concat({builder.integers({1}), cast(equal(repeats, 0), DType::kInt64)}, 0), {0},
            dim(rows, 0), {0});
  const Var starts = true_positions(is_new);
  Var first = take(order, starts, 0);
  Var counts = slice(concat({starts, dim(rows, 0)}, 0), {1}, {kEnd}, {0}) - starts;
  const Var groups = node.add(op::Cumulative{}, {is_new, builder.integers({0})}) - 1;
  Var inverse = take(groups, sorting_order(order), 0);
  if (!node.flag("sorted", true)) {
    const Var by_appearance = sorting_order(first);
    first = take(first, by_appearance, 0);
    counts = take(counts, by_appearance, 0);
    inverse = take(sorting_order(by_appearance), inverse, 0);
  }
  return {take(x, first, axis), first, inverse, counts};
}

constexpr OperatorImporter kIndexing[] = {
    {"Compress", compress},
    {"Gather", gather<Indexing::kSlices>},
    {"GatherElements", gather<Indexing::kElements>},
    {"GatherND", gather<Indexing::kPoints>},
    {"NonZero", [](const Call& n) { return n.add(op::NonZero{}, {n[0]}); }},
    {"OneHot", one_hot},
    {"ReverseSequence", reverse_sequence},
    {"Scatter", scatter<Indexing::kElements>},
    {"ScatterElements", scatter<Indexing::kElements>},
    {"ScatterND", scatter<Indexing::kPoints>},
    {"TensorScatter", tensor_scatter},
    {"Unique", unique},
};

}  // namespace

Var reverse_sequences(Var x, Var lengths, int64_t time_axis, int64_t batch_axis) {
  const Var steps = along_axis(iota(dim(x, time_axis)), x, time_axis);
  const Var ends = along_axis(lengths, x, batch_axis);
  const Var positions = select(less(steps, ends), ends - 1 - steps, steps);
  return x.builder().add(op::Gather{Indexing::kElements, time_axis},
                         {x, expand(positions, shape_of(x))});
}

OperatorImporters indexing_importers() { return kIndexing; }

}  // namespace skiff::onnx
