#include "ir/geometry.h"

#include <cmath>

#include "base/convert.h"
#include "base/math.h"

namespace skiff {
namespace {

/// Splits `total` padding between the two ends of an axis.
void share_padding(Window& window, int axis, int64_t total) {
  const int64_t half = total >> 1;  // rounds down for the negative totals of ConvTranspose too
  window.pads_begin[axis] = window.padding == Window::Padding::kSameUpper ? half : total - half;
  window.pads_end[axis] = total - window.pads_begin[axis];
}

Window resolve_sliding(Window window, const Shape& input) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t size = input[axis + 2];
    if (window.padding == Window::Padding::kExplicit || size == kFree) continue;
    const int64_t stride = window.strides[axis];
    const int64_t covered = (ceil_div(size, stride) - 1) * stride + window.extent(axis);
    share_padding(window, axis, std::max<int64_t>(covered - size, 0));
  }
  window.padding = Window::Padding::kExplicit;
  return window;
}

Window resolve_transposed(const op::ConvTranspose& conv, const Shape& input) {
  Window window = conv.window;
  const bool sized = conv.output_size.rank() > 0;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t size = input[axis + 2];
    if (size == kFree) continue;
    const int64_t stretched = checked_mul(size, window.strides[axis]);
    require(stretched < int64_t{1} << 62, "the output would have {} cells along an axis",
            stretched);
    const int64_t full = stretched - window.strides[axis] + window.extent(axis);
    if (window.padding != Window::Padding::kExplicit) {
      share_padding(window, axis, full - (sized ? conv.output_size[axis] : stretched));
    } else if (sized) {
      window.pads_end[axis] = full - window.pads_begin[axis] - conv.output_size[axis];
    }
  }
  window.padding = Window::Padding::kExplicit;
  return window;
}

/// The axes that the operand in `slot` names; without one, the first `count`.
Shape axes_or_first(const Graph& graph, const Node& node, size_t slot, int count) {
  const int rank = graph.shape(node.inputs[0]).rank();
  Shape axes;
  if (node.has(slot)) {
    axes = constant_list(graph, node.inputs[slot]);
  } else {
    for (int axis = 0; axis < count; ++axis) axes.push_back(axis);
  }
  return normalize_axes(axes, rank);
}

int64_t scaled_size(double size) {
  require(size >= 0 && size < 0x1p40, "a resized axis would have {} cells", size);
  return static_cast<int64_t>(size);
}

/// Gives all of `axes` the one scale that keeps the aspect ratio.
void keep_aspect(std::vector<ResizeAxis>& resized, const Shape& input, const Shape& axes,
                 bool not_larger) {
  double scale = not_larger ? INFINITY : 0;
  bool known = true;
  for (const int64_t axis : axes) {
    known &= input[axis] != kFree;
    scale =
        not_larger ? std::min(scale, resized[axis].scale) : std::max(scale, resized[axis].scale);
  }
  for (const int64_t axis : axes) {
    resized[axis].scale = scale;
    resized[axis].size =
        known ? scaled_size(scale * static_cast<double>(input[axis]) + 0.5) : kFree;
  }
}

}  // namespace

Window resolve_window(const Op& op, const Shape& input) {
  if (const auto* conv = std::get_if<op::Conv>(&op)) return resolve_sliding(conv->window, input);
  if (const auto* pool = std::get_if<op::Pool>(&op)) return resolve_sliding(pool->window, input);
  return resolve_transposed(std::get<op::ConvTranspose>(op), input);
}

Shape constant_list(const Graph& graph, ValueId id) {
  const Tensor& tensor = graph.constant(id);
  require(!is_float(tensor.dtype()), "expected a list of integers, found {}", graph.type(id));
  if (tensor.dtype() == DType::kInt64) return Shape(tensor.values<int64_t>());
  return Shape(to_integers(tensor));
}

Shape normalize_axes(Shape axes, int rank) {
  for (int64_t& axis : axes) {
    axis = normalize_axis(axis, rank);
    require(std::find(axes.begin(), &axis, axis) == &axis, "axis {} is named twice", axis);
  }
  return axes;
}

Shape reduced_axes(const Graph& graph, const Node& node) {
  const int rank = graph.shape(node.inputs[0]).rank();
  Shape reduced = Shape::filled(rank, node.has(1) ? 0 : 1);
  if (!node.has(1)) return reduced;
  for (const int64_t axis : constant_list(graph, node.inputs[1])) {
    reduced[normalize_axis(axis, rank)] = 1;
  }
  return reduced;
}

SliceRanges slice_ranges(const Graph& graph, const Node& node) {
  const Shape& input = graph.shape(node.inputs[0]);
  const Shape starts = constant_list(graph, node.inputs[1]);
  const Shape ends = constant_list(graph, node.inputs[2]);
  const int count = starts.rank();
  const Shape axes = axes_or_first(graph, node, 3, count);
  const Shape steps = node.has(4) ? constant_list(graph, node.inputs[4]) : Shape::filled(count, 1);
  require(ends.rank() == count && axes.rank() == count && steps.rank() == count,
          "found {} starts, {} ends, {} axes and {} steps", count, ends.rank(), axes.rank(),
          steps.rank());

  SliceRanges ranges{Shape::filled(input.rank(), 0), Shape::filled(input.rank(), 1), input};
  for (int i = 0; i < count; ++i) {
    const int64_t size = input[axes[i]];
    require(steps[i] != 0, "a step is 0");
    if (size == kFree || size == 0) continue;
    const int64_t step = std::clamp(steps[i], -size, size);
    const auto wrap = [&](int64_t at) { return at < 0 ? at + size : at; };
    const int64_t top = step > 0 ? size : size - 1;
    const int64_t start = std::clamp<int64_t>(wrap(starts[i]), 0, top);
    const int64_t end = std::clamp<int64_t>(wrap(ends[i]), step > 0 ? 0 : -1, top);
    const int64_t distance = step > 0 ? end - start : start - end;
    ranges.starts[axes[i]] = start;
    ranges.steps[axes[i]] = step;
    ranges.counts[axes[i]] = ceil_div(std::max<int64_t>(distance, 0), std::abs(step));
  }
  return ranges;
}

PadAmounts pad_amounts(const Graph& graph, const Node& node) {
  const int rank = graph.shape(node.inputs[0]).rank();
  const Shape axes = axes_or_first(graph, node, 3, rank);
  const std::vector<int64_t> pads = to_integers(graph.constant(node.inputs[1]));
  require(std::ssize(pads) == int64_t{2} * axes.rank(), "expected {} pads, found {}",
          2 * axes.rank(), pads.size());
  PadAmounts amounts{Shape::filled(rank, 0), Shape::filled(rank, 0)};
  for (int i = 0; i < axes.rank(); ++i) {
    amounts.begin[axes[i]] = pads[i];
    amounts.end[axes[i]] = pads[i + axes.rank()];
  }
  return amounts;
}

std::vector<ResizeAxis> resize_axes(const Graph& graph, const Node& node) {
  const auto& resize = *node.as<op::Resize>();
  const Shape& input = graph.shape(node.inputs[0]);
  const Shape axes = resize.axes.rank() > 0 ? normalize_axes(resize.axes, input.rank())
                                            : axes_or_first(graph, node, SIZE_MAX, input.rank());
  const bool by_size = node.has(1);
  const std::vector<double> targets = to_doubles(graph.constant(node.inputs[by_size ? 1 : 2]));
  require(std::ssize(targets) == axes.rank(), "expected {} {}, found {}", axes.rank(),
          by_size ? "sizes" : "scales", targets.size());
  std::vector<double> roi;
  if (resize.transform == op::Resize::Transform::kCropAndResize && node.has(3)) {
    roi = to_doubles(graph.constant(node.inputs[3]));
    require(roi.size() == 2 * targets.size(), "expected {} roi values, found {}",
            2 * targets.size(), roi.size());
  }

  std::vector<ResizeAxis> resized;
  for (const int64_t size : input) resized.push_back({.size = size});
  for (int i = 0; i < axes.rank(); ++i) {
    ResizeAxis& axis = resized[axes[i]];
    const auto size = static_cast<double>(input[axes[i]]);
    if (!roi.empty()) {
      axis.roi_start = roi[i];
      axis.roi_end = roi[i + axes.rank()];
      require(std::abs(axis.roi_start) < 0x1p20 && std::abs(axis.roi_end) < 0x1p20,
              "the roi from {} to {} is out of range", axis.roi_start, axis.roi_end);
    }
    if (by_size) {
      axis.size = scaled_size(targets[i]);
      require(size != 0 || axis.size == 0, "cannot resize an empty axis to {}", axis.size);
      axis.scale = size > 0 ? targets[i] / size : 1;
      continue;
    }
    require(targets[i] > 0, "a scale must be positive, found {}", targets[i]);
    axis.scale = targets[i];
    // A float32 product, as ONNX Runtime and Paddle compute it: 10 x 0.7F is 7 there, not 6.
    if (size > 0) axis.size = scaled_size(static_cast<float>(size * axis.scale));
  }
  if (by_size && resize.aspect != op::Resize::Aspect::kStretch) {
    keep_aspect(resized, input, axes, resize.aspect == op::Resize::Aspect::kNotLarger);
  }
  return resized;
}

}  // namespace skiff
