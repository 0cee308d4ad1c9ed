#include "fpga/compiler/windows.h"

#include <numeric>

#include "base/math.h"
#include "ir/resize.h"

namespace skiff::fpga {
namespace {

using Parts = std::vector<AxisPart>;

AxisPart sliding(const Window& window, int axis, int64_t inputs, int64_t results) {
  const int64_t taps = window.kernel[axis];
  AxisPart part{{inputs, results, taps, results > 1 ? window.strides[axis] : 1,
                 taps > 1 ? window.dilations[axis] : 1, -window.pads_begin[axis]}};
  part.kernel.resize(taps);
  std::iota(part.kernel.begin(), part.kernel.end(), 0);
  return part;
}

/// The results at every stride-th position, from `phase` on, see the same taps of the kernel. So
/// each phase is a plain convolution.
Parts transposed(const Window& window, int axis, int64_t inputs, int64_t results) {
  const int64_t stride = window.strides[axis];
  const int64_t dilation = window.dilations[axis];
  Parts parts;
  if (stride > kMaxStride) return parts;
  for (int64_t phase = 0; phase < std::min(stride, results); ++phase) {
    AxisPart part{{inputs, ceil_div(results - phase, stride)}, {}};
    for (int64_t tap = window.kernel[axis] - 1; tap >= 0; --tap) {
      const int64_t distance = phase + window.pads_begin[axis] - tap * dilation;
      if (distance % stride != 0) continue;
      if (part.kernel.empty()) part.axis.origin = distance / stride;
      part.kernel.push_back(tap);
    }
    if (part.kernel.empty()) part.kernel.push_back(-1);
    part.axis.taps = std::ssize(part.kernel);
    if (part.axis.taps > 1) part.axis.dilation = dilation / std::gcd(dilation, stride);
    part.axis.first = phase;
    part.axis.every = stride;
    parts.push_back(part);
  }
  return parts;
}

/// Cuts the axis where an average's divisor changes.
Parts pooled(const op::Pool& pool, const Window& window, int axis, int64_t inputs,
             int64_t results) {
  const Axis whole = sliding(window, axis, inputs, results).axis;
  Parts parts;
  for (int64_t result = 0; result < results; ++result) {
    const int64_t start = whole.origin + result * whole.stride;
    const auto taps_before = [&](int64_t limit) {
      return std::min(whole.taps, ceil_div(std::max<int64_t>(limit - start, 0), whole.dilation));
    };
    int64_t divisor = taps_before(inputs) - taps_before(0);
    if (divisor == 0) return {};
    if (pool.count_padding) divisor = taps_before(inputs + window.pads_end[axis]);
    if (pool.kind == op::Pool::Kind::kMax) divisor = 1;
    if (parts.empty() || parts.back().divisor != divisor) {
      parts.push_back({{inputs, 0, whole.taps, whole.stride, whole.dilation, start, result}});
      parts.back().divisor = divisor;
    }
    ++parts.back().axis.results;
  }
  return parts;
}

/// Windows of one size that cover the axis without overlap.
Parts evenly_pooled(int64_t inputs, int64_t results) {
  if (inputs % results != 0) return {};
  const int64_t taps = inputs / results;
  return {{{inputs, results, taps, results > 1 ? taps : 1}, {0}, taps}};
}

/// Each input is copied to the next few results.
Parts repeated(const ResizeTaps& table, int64_t inputs) {
  if (table.count != 1 || !table.outside.empty() || table.size % inputs != 0) return {};
  const int64_t times = table.size / inputs;
  for (int64_t i = 0; i < table.size; ++i) {
    if (table.taps[i].index != i / times) return {};
  }
  Parts parts;
  for (int64_t phase = 0; phase < times; ++phase) {
    parts.push_back({{.inputs = inputs, .results = inputs, .first = phase, .every = times}});
  }
  return parts;
}

Parts parts_of(const Graph& graph, const Node& node, int axis) {
  const Shape& input = graph.shape(node.inputs[0]);
  const int64_t inputs = input[2 + axis];
  if (node.is<op::Reduce>()) return evenly_pooled(inputs, 1);
  if (node.is<op::Resize>()) {
    const std::vector<ResizeTaps> tables = resize_taps(graph, node);
    return tables[0].identity && tables[1].identity ? repeated(tables[2 + axis], inputs) : Parts();
  }
  const int64_t results = graph.shape(node.output())[2 + axis];
  const auto* pool = node.as<op::Pool>();
  if (pool != nullptr && pool->adaptive) return evenly_pooled(inputs, results);
  const Window window = resolve_window(node.op, input);
  if (pool != nullptr) return pooled(*pool, window, axis, inputs, results);
  if (node.is<op::ConvTranspose>()) return transposed(window, axis, inputs, results);
  return {sliding(window, axis, inputs, results)};
}

}  // namespace

Windows windows_of(const Graph& graph, const Node& node) {
  return {parts_of(graph, node, 0), parts_of(graph, node, 1)};
}

bool suit_window_engine(const Windows& windows) {
  for (const Parts& parts : windows) {
    for (const AxisPart& part : parts) {
      if (part.axis.stride > 2 || part.axis.dilation > 1) return false;
    }
  }
  return true;
}

}  // namespace skiff::fpga
