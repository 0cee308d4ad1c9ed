// Pool, Reduce and Resize of int8 tensors.
#include <cmath>
#include <utility>

#include "cpu/ops/bytes.h"
#include "cpu/ops/ops.h"
#include "cpu/ops/pool.h"
#include "cpu/ops/rows.h"
#include "cpu/ops/tiling.h"
#include "ir/integer_limits.h"
#include "ir/resize.h"

namespace skiff::cpu {
namespace {

Factor average_factor(const IntegerMath& math, int64_t divisor) {
  return Factor::of(FixedPointMultiplier::of(math.factors[0] / static_cast<double>(divisor)));
}

/// A factor for each output pixel. Neighbouring rows with one divisor share theirs.
struct PoolFactors {
  PoolFactors(const IntegerMath& math, const PoolWindows& windows) {
    int64_t last_divisor = 0;
    for (const PoolSpan& row : windows.rows) {
      if (std::exchange(last_divisor, row.divisor) != row.divisor) {
        for (const PoolSpan& column : windows.columns) {
          all.push_back(average_factor(math, row.divisor * column.divisor));
        }
      }
      row_starts.push_back(all.size() - windows.columns.size());
    }
  }
  PoolFactors() = default;

  std::vector<Factor> all;
  std::vector<size_t> row_starts;
};

/// With `linear`, two taps for each position, whose weights add up to kResizeUnit.
std::vector<Tap> integer_taps(const ResizeTaps& axis, int64_t stride, bool linear) {
  std::vector<Tap> taps;
  for (int64_t position = 0; position < axis.size; ++position) {
    const std::span<const ResizeTap> given = axis.at(position);
    const auto second =
        static_cast<float>(given.size() > 1 ? std::nearbyint(kResizeUnit * given[1].weight) : 0);
    taps.push_back({given.front().index * stride, kResizeUnit - second});
    if (linear) taps.push_back({given.back().index * stride, second});
  }
  return taps;
}

}  // namespace

const char* refuses_byte_pool(const Graph& graph, const Node& node) {
  const op::Pool& pool = *node.as<op::Pool>();
  if (pool.kind == op::Pool::Kind::kAverage && !pool.integers) return "the bytes are not quantised";
  return refuses_pool(graph, node);
}

void plan_byte_pool(Planner& planner, const Node& node) {
  const MaybeIntegerMath math = node.as<op::Pool>()->integers;
  const Shape& to = planner.graph.shape(node.output());
  const PoolWindows windows(planner, node);
  const IntegerKernels* kernels = &planner.integer_kernels();
  const int64_t elements = planner.graph.shape(node.inputs[0]).elements() + to.elements();
  Tiling tiling{to[0], {to[2]}, {to[1], 4L * kMaxLanes}};
  tiling.refine(planner.tasks_for(elements / kernels->lanes));

  auto body = [=, factors = math ? PoolFactors(*math, windows) : PoolFactors()](const Task& task) {
    const auto [image, band, channels] = tiling.area(task.index);
    const auto width = std::ssize(windows.columns);
    const int8_t* top = windows.input.at<int8_t>(task, image, 0, channels.first);
    for (int64_t y = band.first; y < band.end(); ++y) {
      const PoolSpan& rows = windows.rows[y];
      const BytePoolRow row{
          top + rows.first * windows.line, windows.row_step, windows.column_step,
          windows.input.row_stride,        rows.count,       windows.columns.data()};
      const BytePatch patch = byte_patch(task, windows.out, {image, {y * width, width}, channels});
      if (math) {
        kernels->window.average_pool(row, math->zero, &factors.all[factors.row_starts[y]],
                                     math->bounds, patch);
      } else {
        kernels->window.max_pool(row, patch);
      }
    }
  };
  add_int8_step(planner, math ? "average_pool" : "max_pool", tiling.tasks(), std::move(body));
}

const char* refuses_byte_reduce(const Graph& /*graph*/, const Node& node) {
  const op::Reduce& reduce = *node.as<op::Reduce>();
  const bool known = reduce.integers || reduce.kind == op::Reduce::Kind::kMax;
  return known ? nullptr : "of int8, the CPU kernel takes only a mean or a maximum";
}

/// One window over all the rows. An axis that is kept fills the lanes, even if that takes a copy.
void plan_byte_reduce(Planner& planner, const Node& node) {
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
  const IntegerKernels* kernels = &planner.integer_kernels();
  const PoolSpan all{0, folding.rows()};
  const Factor factor = math ? average_factor(*math, all.count) : Factor{};
  Tiling tiling{folding.batches(), {1}, {folding.columns(), 4L * kMaxLanes}};
  tiling.refine(planner.tasks_for(x.shape.elements() / kernels->lanes));

  auto body = [=](const Task& task) {
    const Area area = tiling.area(task.index);
    const BytePoolRow row{input.at<int8_t>(task, area), 0, input.row_stride, 0, 1, &all};
    const BytePatch patch = byte_patch(task, out, area);
    math ? kernels->window.average_pool(row, math->zero, &factor, math->bounds, patch)
         : kernels->window.max_pool(row, patch);
  };
  add_int8_step(planner, "reduce_columns", tiling.tasks(), std::move(body));
}

const char* refuses_byte_resize(const Graph& graph, const Node& node) {
  const op::Resize& resize = *node.as<op::Resize>();
  if (resize.mode != op::Resize::Mode::kNearest && !resize.integers) {
    return "the bytes are not quantised";
  }
  return refuses_resize(graph, node);
}

/// A linear one blends two rows into floats, and then pairs of that row's pixels.
void plan_byte_resize(Planner& planner, const Node& node) {
  const MaybeIntegerMath math = node.as<op::Resize>()->integers;
  const Shape& from = planner.graph.shape(node.inputs[0]);
  const Shape& to = planner.graph.shape(node.output());
  const int rank = to.rank();
  const Folding folding =
      rank == 4 ? Folding::images(to) : Folding{to, row_major(rank), rank - 2, rank};
  const Grid input = planner.read(node.inputs[0], folding.of(from));
  const Grid out = planner.write(node.output(), folding);
  const std::vector<ResizeTaps> axes = resize_taps(planner.graph, node);
  const bool linear = math != nullptr;
  const int64_t channels = folding.columns();
  const int64_t input_width = from.back();
  const int64_t width = to.back();
  const Factor factor = linear ? average_factor(*math, kResizeUnit * kResizeUnit) : Factor{};
  const ByteWindowKernels* kernels = &planner.integer_kernels().window;
  Tiling tiling{folding.batches(), {to[rank - 2]}};
  tiling.refine(planner.tasks_for(to.elements() / channels * (4 + channels / (linear ? 4 : 16))));

  auto body = [=, rows = integer_taps(axes[rank - 2], input_width * input.row_stride, linear),
               columns = integer_taps(axes.back(), linear ? channels : input.row_stride, linear)](
                  const Task& task) {
    const Area band = tiling.area(task.index);
    const int8_t* image = input.at<int8_t>(task, band.batch);
    const Patch blended = input.row_stride == channels
                              ? Patch{task.scratch, 0, 1, input_width * channels}
                              : Patch{task.scratch, channels, input_width, channels};
    for (int64_t y = band.rows.first; y < band.rows.end(); ++y) {
      const BytePatch patch =
          byte_patch(task, out, {band.batch, {y * width, width}, {0, channels}});
      if (linear) {
        kernels->blend_rows(image, input.row_stride, &rows[2 * y], math->zero, blended);
        kernels->blend_pixels(task.scratch, columns.data(), factor, math->bounds, patch);
      } else {
        kernels->pick(image + rows[y].offset, columns.data(), patch);
      }
    }
  };
  add_int8_step(planner, "resize", tiling.tasks(), std::move(body),
                linear ? input_width * channels : 0);
}

}  // namespace skiff::cpu
