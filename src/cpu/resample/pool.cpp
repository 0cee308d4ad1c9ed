// Max and average pooling, in any element type.
#include <utility>

#include "cpu/conv/geometry.h"
#include "cpu/kernels/int8/kernels.h"
#include "cpu/plan_functions.h"
#include "cpu/tiling.h"

namespace skiff::cpu {
namespace {

PoolSpan adaptive_span(const WindowAxis& axis, int64_t position) {
  const int64_t first = position * axis.input / axis.output;
  const int64_t count = ceil_div((position + 1) * axis.input, axis.output) - first;
  return {first, count, count, 1 / static_cast<float>(count)};
}

PoolSpan sliding_span(const WindowAxis& axis, int64_t position, bool count_padding,
                      int64_t pad_end) {
  const int64_t start = axis.source(position, 0);
  const auto taps_before = [&](int64_t end) {
    return std::min(ceil_div(std::max<int64_t>(end - start, 0), axis.dilation), axis.kernel);
  };
  const int64_t skipped = taps_before(0);
  const int64_t count = taps_before(axis.input) - skipped;
  if (count <= 0) return {0, 0, 1, 0};
  const int64_t divisor = count_padding ? taps_before(axis.input + pad_end) : count;
  return {axis.source(position, skipped), count, divisor, 1 / static_cast<float>(divisor)};
}

/// The windows, each cut to the image, so that a micro-kernel never sees padding.
struct PoolWindows {
  PoolWindows(const Graph& graph, const Node& node) {
    const op::Pool& pool = *node.as<op::Pool>();
    const Window window = pool.adaptive ? Window::of(pool.window.kernel) : pool.window;
    for (const int index : {0, 1}) {
      const WindowAxis axis(window, index, graph.shape(node.inputs[0]), graph.shape(node.output()));
      std::vector<PoolSpan>& spans = index == 0 ? rows : columns;
      spans.reserve(static_cast<size_t>(axis.output));
      for (int64_t position = 0; position < axis.output; ++position) {
        spans.push_back(pool.adaptive ? adaptive_span(axis, position)
                                      : sliding_span(axis, position, pool.count_padding,
                                                     window.pads_end[index]));
      }
      dilations[index] = axis.dilation;
    }
  }

  /// For each output row, and for each output column.
  std::vector<PoolSpan> rows;
  std::vector<PoolSpan> columns;
  int64_t dilations[2] = {};
};

/// Calls kernel(y, row, patch) for each output row of a task's channels.
template <class T, class Kernel>
void add_pool(Planner& planner, const Node& node, PoolWindows windows, int64_t lanes,
              Kernel kernel) {
  const Shape& from = planner.graph.shape(node.inputs[0]);
  const Shape& to = planner.graph.shape(node.output());
  const Grid input = read_images(planner, node.inputs[0]);
  const Grid out = planner.write(node.output(), Folding::images(to));
  const int64_t line = from[3] * input.row_stride;
  constexpr int64_t kElement = sizeof(T);
  Tiling tiling{to[0], {to[2]}, {to[1], std::max(4 * lanes, kLineBytes / kElement)}};
  tiling.refine(planner.tasks_for(kElement * (from.elements() + to.elements()) / lanes));

  auto body = [=, windows = std::move(windows), kernel = std::move(kernel)](const Task& task) {
    const auto [image, band, channels] = tiling.area(task.index);
    const auto width = std::ssize(windows.columns);
    const T* top = input.at<T>(task, image, 0, channels.first);
    for (int64_t y = band.first; y < band.end(); ++y) {
      const PoolSpan& rows = windows.rows[y];
      const PoolRow<T> row{top + rows.first * line,
                           windows.dilations[0] * line,
                           windows.dilations[1] * input.row_stride,
                           input.row_stride,
                           rows,
                           windows.columns.data()};
      kernel(y, row, patch_of<T>(task, out, {image, {y * width, width}, channels}));
    }
  };
  const bool is_max = node.as<op::Pool>()->kind == op::Pool::Kind::kMax;
  planner.add({is_max ? "max_pool" : "average_pool", tiling.tasks(), false, std::move(body),
               kPrecisionOf<T>});
}

/// A scale for each output pixel of an average. Neighbouring rows with one divisor share theirs.
struct PoolScales {
  PoolScales(double factor, const PoolWindows& windows) {
    int64_t last_divisor = 0;
    for (const PoolSpan& row : windows.rows) {
      if (std::exchange(last_divisor, row.divisor) != row.divisor) {
        for (const PoolSpan& column : windows.columns) {
          all.push_back(
              RequantScale::of(factor / static_cast<double>(row.divisor * column.divisor)));
        }
      }
      row_starts.push_back(all.size() - windows.columns.size());
    }
  }
  PoolScales() = default;

  std::vector<RequantScale> all;
  std::vector<size_t> row_starts;
};

}  // namespace

const char* refuses_pool(const Graph& graph, const Node& node) {
  const op::Pool& pool = *node.as<op::Pool>();
  if (graph.dtype(node.inputs[0]) == DType::kInt8 && pool.kind == op::Pool::Kind::kAverage &&
      !pool.integers) {
    return "the int8 values are not quantised";
  }
  if (pool.indices) return "the CPU kernel does not report where each maximum was";
  return pool.window.rank() == 2 ? nullptr : "the CPU kernels slide over at most two axes";
}

void plan_f32_pool(Planner& planner, const Node& node) {
  const F32Kernels& set = planner.kernels(planner.graph.shape(node.output())[1]);
  const bool is_max = node.as<op::Pool>()->kind == op::Pool::Kind::kMax;
  const auto kernel = is_max ? set.pool_resize.max_pool : set.pool_resize.average_pool;
  add_pool<float>(planner, node, {planner.graph, node}, set.lanes,
                  [=](int64_t /*y*/, const auto& row, const Patch& patch) { kernel(row, patch); });
}

void plan_int8_pool(Planner& planner, const Node& node) {
  const Int8Kernels* set = &planner.int8_kernels();
  const MaybeIntegerMath math = node.as<op::Pool>()->integers;
  const PoolWindows windows(planner.graph, node);
  auto kernel = [=, scales = math ? PoolScales(math->factors[0], windows) : PoolScales()](
                    int64_t y, const auto& row, const Int8Patch& patch) {
    if (!math) return set->pool_resize.max_pool(row, patch);
    set->pool_resize.average_pool(row, math->zero, &scales.all[scales.row_starts[y]], math->bounds,
                                  patch);
  };
  add_pool<int8_t>(planner, node, windows, set->lanes, std::move(kernel));
}

}  // namespace skiff::cpu
