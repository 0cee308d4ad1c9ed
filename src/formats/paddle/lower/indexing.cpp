// The operators that read or write at positions that a tensor gives.
#include <cmath>

#include "base/math.h"
#include "formats/paddle/lower/families.h"

namespace skiff::paddle {
namespace {

using Reduction = op::Scatter::Reduction;
using op::Indexing;

/// Paddle takes a column of indices as a list.
Var index_list(Var indices) {
  return indices.ranked() && indices.rank() == 2 ? squeeze(indices, {1}) : indices;
}

Var gather_as(Indexing indexing, int64_t axis, Var x, Var indices) {
  return x.builder().add(op::Gather{indexing, axis}, {x, indices});
}

Var scatter_as(const op::Scatter& scatter, Var x, Var indices, Var updates) {
  const Var shape = shape_of(gather_as(scatter.indexing, scatter.axis, x, indices));
  return x.builder().add(scatter, {x, indices, expand(cast(updates, x.dtype()), shape)});
}

Var gather_points(const Call& c) {
  return gather_as(Indexing::kPoints, 0, c.x(), c.sized("Index", -1));
}

Var embedding(const Call& c, Var ids) {
  const Var table = c.input("W");
  const Var like = is_float(table.dtype()) ? table : c.builder().scalar(0);
  const Var rows = take(weights(c, "W", like, 1), ids, 0);
  const int64_t padding = c.integer("padding_idx", -1);
  if (padding == -1) return rows;
  return select(unsqueeze(equal(ids, c.scalar("padding_idx", -1, ids.dtype())), {-1}), 0, rows);
}

Var scatter_rows(const Call& c) {
  const Var ids = flatten(c.input("Ids"));
  const Var updates = c.input("Updates");
  if (c.flag("overwrite", true)) return scatter_as({Indexing::kSlices}, c.x(), ids, updates);
  const Var cleared = scatter_as({Indexing::kSlices}, c.x(), ids, c.builder().scalar(0));
  return scatter_as({Indexing::kSlices, 0, Reduction::kAdd}, cleared, ids, updates);
}

Var put_along_axis(const Call& c) {
  const std::string how = c.choice("Reduce", "assign add mul multiply amin amax");
  op::Scatter scatter{Indexing::kElements, c.integer("Axis")};
  const Var x = c.input("Input");
  if (!c.flag("Include_self", true) && how != "assign") unsupported("it leaves out the old values");
  if (how == "add") scatter.reduction = Reduction::kAdd;
  if (how == "mul" || how == "multiply") scatter.reduction = Reduction::kMul;
  if (how == "amin") scatter.reduction = Reduction::kMin;
  if (how == "amax") scatter.reduction = Reduction::kMax;
  // Paddle replaces an element only by one that compares as better, which a NaN never does.
  Var values = c.input("Value");
  if (how == "amin" || how == "amax") values = nan_as(how == "amin" ? INFINITY : -INFINITY, values);
  return scatter_as(scatter, x, c.input("Index"), values);
}

/// int64 [count, rank]
Var true_positions(Var mask) {
  return transpose(mask.builder().add(op::NonZero{}, {mask}), {1, 0});
}

Var index_put(const Call& c) {
  Vars coordinates;
  for (const Var index : c.inputs("indices")) {
    if (index.dtype() != DType::kBool) {
      coordinates.push_back(as_int64(index));
      continue;
    }
    const Var positions = true_positions(index);
    for (int axis = 0; axis < index.rank(); ++axis) coordinates.push_back(pick(positions, axis, 1));
  }
  const Reduction reduction = c.flag("accumulate") ? Reduction::kAdd : Reduction::kReplace;
  return scatter_as({Indexing::kPoints, 0, reduction}, c.input("x"),
                    stack(broadcast_all(coordinates), -1), c.input("value"));
}

Var masked_select(const Call& c) {
  const Vars pair = broadcast_all({c.x(), c.input("Mask")});
  return take(flatten(pair[0]), flatten(true_positions(flatten(pair[1]))), 0);
}

Var diagonal_of(Var x, int64_t offset, int64_t first_axis, int64_t second_axis) {
  Builder& b = x.builder();
  const int first = normalize_axis(first_axis, x.rank());
  const int second = normalize_axis(second_axis, x.rank());
  const Var last_two = move_axis(move_axis(x, first, -1), second > first ? second - 1 : second, -1);
  const Var shift = b.integers({offset});
  const Var corner =
      slice(last_two, concat({maximum(-shift, 0), maximum(shift, 0)}, 0), {kEnd, kEnd}, {-2, -1});
  const Var steps = iota(minimum(dim(corner, -2), dim(corner, -1)));
  return take(merge_axes(corner, -2, -1), steps * (dim(corner, -1) + 1), -1);
}

Var diagonal(const Call& c) {
  // Paddle 1 called the axes dims.
  return diagonal_of(c.input("Input"), c.integer("offset", 0),
                     c.integer("axis1", c.integer("dim1", 0)),
                     c.integer("axis2", c.integer("dim2", 1)));
}

/// A matrix's diagonal, or the matrix that has a list as its diagonal.
Var diag(const Call& c) {
  const int64_t offset = c.integer("offset", 0);
  const Var padding = c.scalar("padding_value", 0, c.x().dtype());
  if (c.x().rank() == 2) return diagonal_of(c.x(), offset, 0, 1);
  Builder& b = c.builder();
  const Var shift = b.integers({offset});
  const Var line = b.add(op::Pad{}, {flatten(c.x()), maximum(concat({shift, -shift}, 0), 0)});
  const Var steps = iota(dim(line, 0));
  return select(equal(steps - unsqueeze(steps, {1}), shift), line, padding);
}

/// Puts each value back where max_pool2d_with_index found it.
Var unpool(const Call& c) {
  Builder& b = c.builder();
  const Var x = c.x();
  const Var by_window = (dims(x, 2) - 1) * c.integers("strides", {1, 1}) -
                        c.integers("paddings", {0, 0}) * 2 + c.integers("ksize");
  const Var asked = c.given("output_size") ? c.integers("output_size") : by_window;
  const Var shape =
      concat({dims(x, 0, 2), reshape(select(less(0, asked), asked, by_window), {2})}, 0);
  const Var planes = merge_axes(filled(b, shape, 0, x.dtype()), 2, 3);
  const Var positions = merge_axes(c.input("Indices"), 2, 3);
  return reshape(scatter_as({Indexing::kElements, 2}, planes, positions, merge_axes(x, 2, 3)),
                 shape);
}

constexpr OperatorImporter kIndexing[] = {
    {"diag_v2", diag},
    {"diagonal", diagonal},
    {"gather",
     [](const Call& c) { return take(c.x(), index_list(c.input("Index")), c.integer("axis", 0)); }},
    {"gather_nd", gather_points},
    {"index_add",
     [](const Call& c) {
       return scatter_as({Indexing::kSlices, c.integer("axis", 0), Reduction::kAdd}, c.x(),
                         c.input("Index"), c.input("AddValue"));
     }},
    {"index_put", index_put, "out"},
    {"index_sample",
     [](const Call& c) { return gather_as(Indexing::kElements, 1, c.x(), c.input("Index")); }},
    {"index_select",
     [](const Call& c) { return take(c.x(), flatten(c.input("Index")), c.integer("dim", 0)); }},
    {"lookup_table", [](const Call& c) { return embedding(c, squeeze(c.input("Ids"), {-1})); }},
    {"lookup_table_v2", [](const Call& c) { return embedding(c, c.input("Ids")); }},
    {"masked_select", masked_select, "Y"},
    {"put_along_axis", put_along_axis, "Result"},
    {"scatter", scatter_rows},
    {"scatter_nd_add",
     [](const Call& c) {
       return scatter_as({Indexing::kPoints, 0, Reduction::kAdd}, c.x(), c.input("Index"),
                         c.input("Updates"));
     }},
    {"take_along_axis",
     [](const Call& c) {
       return gather_as(Indexing::kElements, c.integer("Axis"), c.input("Input"), c.input("Index"));
     },
     "Result"},
    {"trace", [](const Call& c) { return reduce(ReduceKind::kSum, diagonal(c), {-1}, false); }},
    {"unpool", unpool},
    {"where_index", [](const Call& c) { return true_positions(c.input("Condition")); }},
};

}  // namespace

OperatorImporters indexing_importers() { return kIndexing; }

}  // namespace skiff::paddle
