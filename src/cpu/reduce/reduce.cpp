// Operators that look along some axes: Reduce, Softmax and Norm. Where those axes are innermost in
// memory the lanes go along them, and otherwise across them.
#include <cmath>

#include "cpu/kernels/int8/kernels.h"
#include "cpu/plan_functions.h"
#include "cpu/reduce/axes.h"
#include "cpu/tiling.h"
#include "ir/geometry.h"

namespace skiff::cpu {
namespace {

using Kind = op::Reduce::Kind;

/// Rows are first reduced in chunks of up to this many. That shares the work and keeps sums
/// accurate.
constexpr int64_t kChunkRows = 256;
/// With fewer rows for each thread, the convolutions before it share their columns instead.
constexpr int64_t kMinChunkRows = 24;

/// Adds a step that calls body(task, batch, range of rows) for all the rows.
template <class Body>
void add_row_step(Planner& planner, const char* kernel, const Folding& folding,
                  int64_t cycles_per_vector, const Body& body) {
  const int64_t vectors = ceil_div(folding.columns(), planner.kernels().lanes) + 4;
  Tiling tiling{folding.batches(), {folding.rows()}};
  tiling.refine(
      planner.tasks_for(folding.batches() * folding.rows() * vectors * cycles_per_vector));
  planner.add({.kernel = kernel, .tasks = tiling.tasks(), .body = [=](const Task& task) {
                 const Area area = tiling.area(task.index);
                 body(task, area.batch, area.rows);
               }});
}

/// Where a row has its `extreme`, which is a NaN if it holds one.
int64_t position_of(float extreme, const op::Reduce& reduce, const float* row, int64_t count) {
  const int64_t step = reduce.last_index ? -1 : 1;
  const int64_t last = reduce.last_index ? 0 : count - 1;
  int64_t i = count - 1 - last;
  if (std::isnan(extreme)) {
    while (i != last && !std::isnan(row[i])) i += step;
  } else if (reduce.kind == Kind::kArgMax) {
    while (i != last && row[i] < extreme) i += step;
  } else {
    while (i != last && row[i] > extreme) i += step;
  }
  return i;
}

void plan_arg_extreme(Planner& planner, const Node& node, const Folding& folding,
                      const Shape& marks) {
  const op::Reduce reduce = *node.as<op::Reduce>();
  const Grid input = planner.read(node.inputs[0], folding);
  const Grid out = write_reduced(planner, node, folding, marks);
  const int64_t count = folding.columns();
  const Reduction kind = reduce.kind == Kind::kArgMax ? Reduction::kMax : Reduction::kMin;
  const auto find_extreme = planner.kernels(count).row.reduce_row;
  add_row_step(planner, "arg_extreme", folding, 8,
               [=](const Task& task, int64_t batch, Range rows) {
                 const float* values = input.at(task, batch, rows.first);
                 auto* found = out.at<int64_t>(task, batch, rows.first);
                 for (int64_t i = 0; i < rows.count; ++i) {
                   const float* row = values + i * input.row_stride;
                   found[i * out.row_stride] =
                       position_of(find_extreme(kind, row, count, 1), reduce, row, count);
                 }
               });
}

void add_column_reduction(Planner& planner, Reduction kind, Tiling tiling, const Grid& input,
                          const Grid& out, float scale) {
  const F32Kernels* kernels = &planner.kernels();
  const int64_t chunks = tiling.rows.parts;
  const int64_t wanted = planner.tasks_for(2 * tiling.batches * tiling.rows.size *
                                           tiling.columns.size / kernels->lanes);
  tiling.columns.refine(ceil_div(wanted, tiling.batches * chunks));
  planner.add({.kernel = "reduce_columns", .tasks = tiling.tasks(), .body = [=](const Task& task) {
                 const Area area = tiling.area(task.index);
                 const int64_t chunk = task.index / tiling.columns.parts % chunks;
                 kernels->row.reduce_columns(kind, input.at(task, area), input.row_stride,
                                             area.rows.count, area.columns.count, scale,
                                             out.at(task, area.batch, chunk, area.columns.first));
               }});
}

}  // namespace

const char* refuses_reduce(const Graph& graph, const Node& node) {
  const op::Reduce& reduce = *node.as<op::Reduce>();
  if (graph.dtype(node.inputs[0]) == DType::kInt8 && !reduce.integers &&
      reduce.kind != Kind::kMax) {
    return "of int8, the CPU kernel takes only a mean or a maximum";
  }
  return reduce.kind == Kind::kProduct ? "no CPU kernel for a product" : nullptr;
}

void plan_f32_reduce(Planner& planner, const Node& node) {
  const Kind kind = node.as<op::Reduce>()->kind;
  const Shape marks = reduced_axes(planner.graph, node);
  const View x = planner.view(node.inputs[0]);
  const Folding lengthwise = along(x.shape, x.order(), marks);
  if (kind == Kind::kArgMax || kind == Kind::kArgMin) {
    return plan_arg_extreme(planner, node, lengthwise, marks);
  }
  const Reduction reduction = kind == Kind::kMax   ? Reduction::kMax
                              : kind == Kind::kMin ? Reduction::kMin
                                                   : Reduction::kSum;
  const int64_t count = lengthwise.columns();
  const float scale = kind == Kind::kMean ? 1 / static_cast<float>(count) : 1;
  const Folding crosswise = across(x.shape, x.order(), marks);
  const Folding& folding = crosswise.columns() > 1 ? crosswise : lengthwise;
  Grid input = planner.read(node.inputs[0], folding);
  const Grid out = write_reduced(planner, node, folding, marks);

  if (crosswise.columns() == 1) {
    const auto kernel = planner.kernels().row.reduce_row;
    return add_row_step(
        planner, "reduce_rows", folding, 2, [=](const Task& task, int64_t batch, Range rows) {
          const float* from = input.at(task, batch, rows.first);
          float* to = out.at(task, batch, rows.first);
          for (int64_t i = 0; i < rows.count; ++i) {
            to[i * out.row_stride] = kernel(reduction, from + i * input.row_stride, count, scale);
          }
        });
  }
  const int64_t columns = folding.columns();
  Tiling tiling{folding.batches(), {count}, {columns, 2 * kMaxLanes}};
  // Each thread first reduces the rows that it has made itself.
  int64_t sharers =
      ceil_div(std::min<int64_t>(planner.tasks_for(x.shape.elements() / 4), planner.threads),
               tiling.batches);
  if (count < kMinChunkRows * sharers) sharers = 1;
  for (; tiling.rows.size > kChunkRows || sharers > 1; sharers = 1) {
    const int64_t chunks = tiling.rows.parts =
        round_up(ceil_div(tiling.rows.size, kChunkRows), sharers);
    const Grid partial{planner.temporary<float>(tiling.batches * chunks * columns),
                       DType::kFloat32,
                       columns,
                       1,
                       {tiling.batches},
                       {chunks * columns}};
    add_column_reduction(planner, reduction, tiling, input, partial, 1);
    input = partial;
    tiling.rows = {chunks};
  }
  add_column_reduction(planner, reduction, tiling, input, out, scale);
}

/// One pooling window over all the rows, as integer sums need no chunks. An axis that is kept fills
/// the lanes, even if that takes a copy.
void plan_int8_reduce(Planner& planner, const Node& node) {
  const MaybeIntegerMath math = node.as<op::Reduce>()->integers;
  const Shape marks = reduced_axes(planner.graph, node);
  const View x = planner.view(node.inputs[0]);
  Shape order = x.order();
  for (int position = order.rank() - 1; position >= 0; --position) {
    if (marks[order[position]] != 0 || x.shape[order[position]] == 1) continue;
    std::rotate(order.begin() + position, order.begin() + position + 1, order.end());
    break;
  }
  const Folding folding = across(x.shape, order, marks);
  const Grid input = planner.read(node.inputs[0], folding);
  const Grid out = write_reduced(planner, node, folding, marks);
  const Int8Kernels* kernels = &planner.int8_kernels();
  const PoolSpan all{0, folding.rows()};
  const RequantScale scale =
      math ? RequantScale::of(math->factors[0] / static_cast<double>(all.count)) : RequantScale{};
  Tiling tiling{folding.batches(), {1}, {folding.columns(), 4L * kMaxLanes}};
  tiling.refine(planner.tasks_for(x.shape.elements() / kernels->lanes));

  auto body = [=](const Task& task) {
    const Area area = tiling.area(task.index);
    const PoolRow<int8_t> row{input.at<int8_t>(task, area), 0, input.row_stride, 0, {0, 1}, &all};
    const Int8Patch patch = patch_of<int8_t>(task, out, area);
    math ? kernels->pool_resize.average_pool(row, math->zero, &scale, math->bounds, patch)
         : kernels->pool_resize.max_pool(row, patch);
  };
  planner.add({"reduce_columns", tiling.tasks(), false, std::move(body), "int8"});
}

void plan_softmax(Planner& planner, const Node& node) {
  const op::Softmax softmax = *node.as<op::Softmax>();
  const View x = planner.view(node.inputs[0]);
  const F32Kernels* kernels = &planner.kernels();
  Shape marks = Shape::filled(x.shape.rank(), 0);
  marks[softmax.axis] = 1;

  // A short axis is worth a copy into planes, since it cannot fill the lanes.
  const bool is_short = x.shape[softmax.axis] < 8;
  Folding folding = across(x.shape, is_short ? row_major(marks.rank()) : x.order(), marks);
  const bool crosswise = !softmax.log && folding.columns() >= 8;
  if (!crosswise) folding = along(x.shape, x.order(), marks);
  const Grid input = planner.read(node.inputs[0], folding);
  const Grid out = planner.write(node.output(), folding);

  if (!crosswise) {
    const int64_t count = folding.columns();
    return add_row_step(planner, "softmax_rows", folding, 16,
                        [=](const Task& task, int64_t batch, Range rows) {
                          kernels->row.softmax_rows(
                              input.at(task, batch, rows.first), input.row_stride, softmax.log,
                              {out.at(task, batch, rows.first), out.row_stride, rows.count, count});
                        });
  }
  Tiling tiling{
      folding.batches(), {folding.rows(), folding.rows()}, {folding.columns(), kMaxLanes}};
  tiling.refine(planner.tasks_for(16 * x.shape.elements() / kernels->lanes));
  planner.add({.kernel = "softmax_columns", .tasks = tiling.tasks(), .body = [=](const Task& task) {
                 const Area area = tiling.area(task.index);
                 kernels->row.softmax_columns(input.at(task, area), input.row_stride,
                                              patch_of<float>(task, out, area));
               }});
}

void plan_norm(Planner& planner, const Node& node) {
  const op::Norm norm = *node.as<op::Norm>();
  const Shape& shape = planner.graph.shape(node.output());
  const auto axis = static_cast<int>(norm.axis);
  const Folding folding{shape, row_major(shape.rank()), std::max(axis - 1, 0), axis};
  const Grid input = planner.read(node.inputs[0], folding);
  const Grid scale = node.has(1) ? planner.read_broadcast(node.inputs[1], folding) : Grid{};
  const Grid bias = node.has(2) ? planner.read_broadcast(node.inputs[2], folding) : Grid{};
  const Grid out = planner.write(node.output(), folding);
  const int64_t count = folding.columns();
  const auto normalize = planner.kernels().row.normalize;

  add_row_step(planner, "norm", folding, 8, [=](const Task& task, int64_t batch, Range rows) {
    const Area area{batch, rows, {0, count}};
    const auto source = [&](const Grid& grid) {
      return Source{grid.origin ? grid.at(task, area) : nullptr, grid.row_stride,
                    grid.column_stride};
    };
    normalize(source(input), {source(scale), source(bias), norm.epsilon, norm.center},
              patch_of<float>(task, out, area));
  });
}

}  // namespace skiff::cpu
