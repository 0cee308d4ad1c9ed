// Max and average pooling of floats, and the windows that those of bytes share.
#include "cpu/ops/pool.h"

#include "cpu/ops/convolution.h"
#include "cpu/ops/ops.h"
#include "cpu/ops/tiling.h"

namespace skiff::cpu {
namespace {

PoolSpan adaptive_span(const Sliding& axis, int64_t position) {
  const int64_t first = position * axis.input / axis.output;
  const int64_t count = ceil_div((position + 1) * axis.input, axis.output) - first;
  return {first, count, count, 1 / static_cast<float>(count)};
}

PoolSpan sliding_span(const Sliding& axis, int64_t position, bool count_padding, int64_t pad_end) {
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

}  // namespace

PoolWindows::PoolWindows(Planner& planner, const Node& node)
    : input(read_images(planner, node.inputs[0])),
      out(planner.write(node.output(), Folding::images(planner.graph.shape(node.output())))) {
  const op::Pool& pool = *node.as<op::Pool>();
  const Shape& from = planner.graph.shape(node.inputs[0]);
  const Window window = pool.adaptive ? Window::of(pool.window.kernel) : pool.window;
  for (const int index : {0, 1}) {
    const Sliding axis(window, index, from, planner.graph.shape(node.output()));
    std::vector<PoolSpan>& spans = index == 0 ? rows : columns;
    spans.reserve(static_cast<size_t>(axis.output));
    for (int64_t position = 0; position < axis.output; ++position) {
      spans.push_back(
          pool.adaptive ? adaptive_span(axis, position)
                        : sliding_span(axis, position, pool.count_padding, window.pads_end[index]));
    }
  }
  line = from[3] * input.row_stride;
  row_step = window.dilations[0] * line;
  column_step = window.dilations[1] * input.row_stride;
}

const char* refuses_pool(const Graph& /*graph*/, const Node& node) {
  const op::Pool& pool = *node.as<op::Pool>();
  if (pool.indices) return "the CPU kernel does not report where each maximum was";
  return pool.window.rank() == 2 ? nullptr : "the CPU kernels slide over at most two axes";
}

void plan_pool(Planner& planner, const Node& node) {
  const Shape& from = planner.graph.shape(node.inputs[0]);
  const Shape& to = planner.graph.shape(node.output());
  const Kernels& kernels = planner.kernels();
  const bool is_max = node.as<op::Pool>()->kind == op::Pool::Kind::kMax;
  const auto kernel = is_max ? kernels.window.max_pool : kernels.window.average_pool;
  Tiling tiling{to[0], {to[2]}, {to[1], 4L * kernels.lanes}};
  tiling.refine(planner.tasks_for(4 * (from.elements() + to.elements()) / kernels.lanes));

  auto body = [=, windows = PoolWindows(planner, node)](const Task& task) {
    const auto [image, band, channels] = tiling.area(task.index);
    const auto width = std::ssize(windows.columns);
    const float* top = windows.input.at(task, image, 0, channels.first);
    for (int64_t y = band.first; y < band.end(); ++y) {
      const PoolSpan& rows = windows.rows[y];
      kernel({top + rows.first * windows.line, windows.row_step, windows.column_step,
              windows.input.row_stride, rows, windows.columns.data(), width, channels.count,
              windows.out.at(task, image, y * width, channels.first), windows.out.row_stride});
    }
  };
  planner.add({.kernel = is_max ? "max_pool" : "average_pool",
               .tasks = tiling.tasks(),
               .body = std::move(body)});
}

}  // namespace skiff::cpu
