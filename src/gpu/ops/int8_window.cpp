// Pool, the mean of an image and linear Resize on int8, which all are sums over rows by columns.
#include <cmath>

#include "base/math.h"
#include "gpu/ops/int8.h"
#include "ir/geometry.h"
#include "ir/integer_limits.h"
#include "ir/resize.h"

namespace skiff::gpu {
namespace {

/// As in kernels/int8/int8_window.cl.
struct TapSpan {
  int32_t first = 0;
  int32_t step = 1;
  int32_t count = 0;
  int32_t first_weight = 1;
  int32_t later_weight = 1;
};

/// For each position of the output on one axis: its taps, and its part of the divisor.
struct AxisSpans {
  std::vector<TapSpan> spans;
  std::vector<int64_t> divisors;

  void push_back(int64_t first, int64_t step, int64_t count, int64_t divisor) {
    spans.push_back(
        {static_cast<int32_t>(first), static_cast<int32_t>(step), static_cast<int32_t>(count)});
    divisors.push_back(divisor);
  }
};

AxisSpans pool_spans(const op::Pool& pool, int axis, int64_t inputs, int64_t outputs) {
  AxisSpans result;
  for (int64_t position = 0; position < outputs; ++position) {
    if (pool.adaptive) {
      const int64_t first = position * inputs / outputs;
      const int64_t count = ceil_div((position + 1) * inputs, outputs) - first;
      result.push_back(first, 1, count, count);
      continue;
    }
    const Window& window = pool.window;
    const int64_t start = position * window.strides[axis] - window.pads_begin[axis];
    const int64_t step = window.dilations[axis];
    const auto taps_before = [&](int64_t end) {
      return std::min(window.kernel[axis], ceil_div(std::max<int64_t>(end - start, 0), step));
    };
    const int64_t count = taps_before(inputs) - taps_before(0);
    result.push_back(start + taps_before(0) * step, step, count,
                     pool.count_padding ? taps_before(inputs + window.pads_end[axis]) : count);
  }
  return result;
}

AxisSpans resize_spans(const ResizeTaps& table) {
  AxisSpans result;
  for (int64_t position = 0; position < table.size; ++position) {
    const std::span taps = table.at(position);
    result.push_back(taps.front().index, taps.back().index - taps.front().index, 2, kResizeUnit);
    TapSpan& span = result.spans.back();
    span.later_weight = static_cast<int32_t>(std::nearbyint(kResizeUnit * taps.back().weight));
    span.first_weight = static_cast<int32_t>(kResizeUnit) - span.later_weight;
  }
  return result;
}

AxisSpans spans_along(const Graph& graph, const Node& node, int axis) {
  const int64_t inputs = graph.shape(node.inputs[0])[2 + axis];
  if (node.is<op::Resize>()) return resize_spans(resize_taps(graph, node)[2 + axis]);
  if (const auto* pool = node.as<op::Pool>()) {
    return pool_spans(*pool, axis, inputs, graph.shape(node.output())[2 + axis]);
  }
  AxisSpans whole;
  whole.push_back(0, 1, inputs, inputs);
  return whole;
}

/// One for each pixel, unless they are all the same.
std::vector<FixedPointMultiplier> pixel_scales(float factor, const AxisSpans& rows,
                                               const AxisSpans& columns) {
  const auto distinct = [](const std::vector<int64_t>& divisors) {
    return std::adjacent_find(divisors.begin(), divisors.end(), std::not_equal_to()) !=
           divisors.end();
  };
  const bool varies = distinct(rows.divisors) || distinct(columns.divisors);
  std::vector<FixedPointMultiplier> scales;
  for (const int64_t row : rows.divisors) {
    for (const int64_t column : columns.divisors) {
      const auto divisor = static_cast<double>(std::max<int64_t>(row * column, 1));
      scales.push_back(FixedPointMultiplier::of(factor / divisor));
      if (!varies) return scales;
    }
  }
  return scales;
}

bool stays_within_images(const Graph& graph, const Node& node) {
  if (const auto* pool = node.as<op::Pool>()) return !pool->indices;
  if (node.is<op::Resize>()) {
    const std::vector<ResizeTaps> tables = resize_taps(graph, node);
    return tables[0].identity && tables[1].identity;
  }
  if (!node.has(1)) return false;
  const Shape axes = constant_list(graph, node.inputs[1]);
  const auto reduces = [&](int64_t axis) {
    return std::any_of(axes.begin(), axes.end(),
                       [&](int64_t one) { return (one + 4) % 4 == axis; });
  };
  return !reduces(0) && !reduces(1) && reduces(2) && reduces(3);
}

}  // namespace

std::string_view refuse_int8_window(const Graph& graph, const Node& node) {
  return graph.shape(node.inputs[0]).rank() == 4 && stays_within_images(graph, node)
             ? ""
             : "{} computes it in int8 only over two spatial axes";
}

void lower_int8_window(GpuLowering& lowering, const Node& node) {
  const IntegerMath* given = integers_of(node.op);
  const IntegerMath math = given != nullptr ? *given : IntegerMath{.factors = {1}};
  AxisSpans rows = spans_along(lowering.graph, node, 0);
  const AxisSpans columns = spans_along(lowering.graph, node, 1);
  const std::vector<FixedPointMultiplier> factors = pixel_scales(math.factors[0], rows, columns);
  rows.spans.insert(rows.spans.end(), columns.spans.begin(), columns.spans.end());
  Storage* spans = lowering.constant(upload(lowering.target, std::as_bytes(std::span(rows.spans))));
  Storage* scales = lowering.constant(upload(lowering.target, std::as_bytes(std::span(factors))));

  const Accessor input = access(lowering.view(node.inputs[0]), Axes::of_image());
  const GpuView result = lowering.place(node.output(), {kChannelAxis});
  const Accessor output =
      access(result, result.shape.rank() == 4 ? Axes::of_image() : Axes{{0}, {}, {}, kChannelAxis});
  const bool is_maximum = given == nullptr;
  const bool scale_varies = factors.size() > 1;
  add_int8_items(lowering, node, "int8_window", [=](KernelSource& source) {
    source.constant("MAXIMUM", is_maximum);
    source.count("IN_ZERO", math.zero);
    source.count("SCALE_STRIDE", scale_varies);
    describe_bounds(source, math.bounds);
    source.reads("input", input);
    source.points_to("spans", spans);
    source.points_to("scales", scales);
    source.writes(output);
  });
}

}  // namespace skiff::gpu
