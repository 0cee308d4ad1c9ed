// Operators that read indices, and those that make them.
#include <limits>
#include "base/math.h"
#include "formats/tflite/lower/families.h"

namespace skiff::tflite {
namespace {

using Reduction = op::Scatter::Reduction;

/// 0 axis, 1 the leading axes that the indices share
Item gather_slices(const Call& call) {
  const Item& x = call.item(0);
  const Var indices = call[1];
  const int axis = normalize_axis(call.integer(0), x.rank());
  const int64_t shared = call.integer(1) < 0 ? call.integer(1) + indices.rank() : call.integer(1);
  require(shared >= 0 && shared <= std::min(axis, indices.rank()), "batch_dims is {}",
          call.integer(1));
  if (shared == 0 && indices.rank() == 1 && x.order.rank() > 0)
    return x.with(take(x.var, indices, x.position(axis)));
  if (shared == 0) return {axis == 0 ? take_rows(x, indices) : take(call[0], indices, axis)};
  Var y = call.builder().add(op::Gather{op::Indexing::kPoints, shared},
                             {move_axis(call[0], axis, shared), unsqueeze(indices, {-1})});
  // The axes between the shared ones and `axis` return to their places.
  for (int64_t place = shared; place < axis; ++place)
    y = move_axis(y, indices.rank() + place - shared, place);
  return {y};
}

Var scatter_points(const Call& call) {
  const Var updates = call[1];
  const bool is_flag = updates.dtype() == DType::kBool;
  const Var added = is_flag ? cast(updates, DType::kInt32) : updates;
  const Var zeros = filled(call.builder(), call.integers(2), 0, added.dtype());
  const op::Scatter scatter{op::Indexing::kPoints, 0, Reduction::kAdd};
  return cast(call.builder().add(scatter, {zeros, call[0], added}), updates.dtype());
}

Var sparse_to_dense(const Call& call) {
  const Var points = call.item(0).rank() == 2 ? call[0] : reshape(call[0], {-1, 1});
  const Var background = expand(as_scalar(call[3]), call.integers(1));
  return call.builder().add(op::Scatter{op::Indexing::kPoints},
                            {background, points, expand(call[2], dim(points, 0))});
}

/// Rows with a negative segment go to one more, which is dropped.
Var combine_segments(const Call& call, Reduction reduction, Var count) {
  const Var data = call[0];
  const Var segments = cast(call[1], DType::kInt64);
  const double largest = is_float(data.dtype()) ? std::numeric_limits<float>::max() : INT32_MAX;
  const double neutral = reduction == Reduction::kMul   ? 1
                         : reduction == Reduction::kMin ? largest
                         : reduction == Reduction::kMax ? -largest - 1
                                                        : 0;
  const Var start = filled(call.builder(), concat({count + 1, dims(data, segments.rank())}, 0),
                           neutral, data.dtype());
  const Var rows = select(less(segments, 0), as_scalar(count), segments);
  return part_of(
      call.builder().add(op::Scatter{op::Indexing::kSlices, 0, reduction}, {start, rows, data}), 0,
      0, -1);
}

template <Reduction kReduction>
Var unsorted_segments(const Call& call) {
  return combine_segments(call, kReduction, call.integers(2));
}

Var sorted_segments(const Call& call) {
  return combine_segments(call, Reduction::kAdd,
                          take(call.integers(1), call.builder().integers({-1}), 0) + 1);
}

/// 0 axis
Var one_hot(const Call& call) {
  const int axis = normalize_axis(call.integer(0), call.item(0).rank() + 1);
  const Var indices = unsqueeze(cast(call[0], DType::kInt64), {axis});
  const Var is_hot = equal(indices, along_axis(iota(call.integers(1)), indices, axis));
  return select(is_hot, as_scalar(call[2]), as_scalar(call[3]));
}

Var nonzero_points(const Call& call) {
  return transpose(call.builder().add(op::NonZero{}, {call[0]}), {1, 0});
}

/// In the order in which they first occur.
Items unique_values(const Call& call) {
  const Var x = call[0];
  const auto first_match = [&](Var among) {
    return reduce(op::Reduce::Kind::kArgMax, cast(equal(unsqueeze(x, {1}), among), DType::kUInt8),
                  {1}, false);
  };
  const Var is_first = equal(first_match(x), iota(dim(x, 0)));
  const Var values = take(x, flatten(call.builder().add(op::NonZero{}, {is_first})), 0);
  return {{values}, {cast(first_match(values), call.output(1).dtype())}};
}

/// 0 the axis of time, 1 that of the batch
Var reverse_each_sequence(const Call& call) {
  const Var x = call[0];
  const int64_t time = call.integer(0);
  const Var lengths = along_axis(call.integers(1), x, call.integer(1));
  const Var steps = along_axis(iota(dim(x, time)), x, time);
  const Var sources = expand(select(less(steps, lengths), lengths - 1 - steps, steps), shape_of(x));
  return call.builder().add(op::Gather{op::Indexing::kElements, time}, {x, sources});
}

Var on_diagonal(Var rows, Var columns) { return equal(unsqueeze(iota(rows), {1}), iota(columns)); }

Var matrix_of_diagonal(const Call& call) {
  const Var size = dim(call[0], -1);
  return select(on_diagonal(size, size), unsqueeze(call[0], {-1}), 0);
}

Var set_diagonal(const Call& call) {
  const Var x = call[0];
  const Var for_each_row = take(call[1], minimum(iota(dim(x, -2)), dim(call[1], -1) - 1), -1);
  return select(on_diagonal(dim(x, -2), dim(x, -1)), unsqueeze(for_each_row, {-1}), x);
}

constexpr OperatorImporter kIndexingImporters[] = {
    {"GATHER", gather_slices, kCopies},
    {"GATHER_ND",
     [](const Call& n) {
       return n.builder().add(op::Gather{op::Indexing::kPoints}, {n[0], n[1]});
     },
     kCopies},
    {"MATRIX_DIAG", matrix_of_diagonal},
    {"MATRIX_SET_DIAG", set_diagonal},
    {"ONE_HOT", one_hot},
    {"REVERSE_SEQUENCE", reverse_each_sequence, kCopies},
    {"SCATTER_ND", scatter_points},
    {"SEGMENT_SUM", sorted_segments},
    {"SPARSE_TO_DENSE", sparse_to_dense},
    {"UNIQUE", unique_values},
    {"UNSORTED_SEGMENT_MAX", unsorted_segments<Reduction::kMax>},
    {"UNSORTED_SEGMENT_MIN", unsorted_segments<Reduction::kMin>},
    {"UNSORTED_SEGMENT_PROD", unsorted_segments<Reduction::kMul>},
    {"UNSORTED_SEGMENT_SUM", unsorted_segments<Reduction::kAdd>},
    {"WHERE", nonzero_points},
};

}  // namespace

Var take_rows(const Item& table, Var indices) {
  if (table.levels.empty() || table.order.rank() > 0)
    return take(table.in_file_order(), indices, 0);
  Vars parts = table.levels;
  for (Var& part : parts) {
    if (part.rank() == 0) continue;
    part = &part == parts.data() || part.size(0) > 1 ? take(part, indices, 0) : squeeze(part, {0});
  }
  return indices.builder().add_multi(op::Dequantize{}, parts)[0];
}

OperatorImporters indexing_importers() { return kIndexingImporters; }

}  // namespace skiff::tflite
