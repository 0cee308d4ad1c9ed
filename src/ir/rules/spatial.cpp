// Shape rules of the operators that work on images.
#include "ir/rules/rules.h"

namespace skiff::rules {
namespace {

/// Keeps products of window attributes far from overflow.
constexpr int64_t kMaxWindow = int64_t{1} << 24;

void check_list(const Shape& list, int rank, int64_t least, std::string_view what) {
  require(list.rank() == rank, "expected {} {}, found {}", rank, what, list.rank());
  for (const int64_t value : list) {
    require(value >= least && value <= kMaxWindow, "{} must be from {} to {}, found {}", what,
            least, kMaxWindow, value);
  }
}

void check_window(const Window& window, int64_t least_pad) {
  const int rank = window.rank();
  require(rank > 0, "the window has no axes");
  check_list(window.kernel, rank, 1, "kernel sizes");
  check_list(window.strides, rank, 1, "strides");
  check_list(window.dilations, rank, 1, "dilations");
  check_list(window.pads_begin, rank, least_pad, "pads");
  check_list(window.pads_end, rank, least_pad, "pads");
}

/// The input's shape with each spatial size replaced by the number of windows that fit.
Shape slide(const Op& op, const Shape& input, op::Pool::Rounding rounding) {
  const Window window = resolve_window(op, input);
  Shape output = input;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t size = input[axis + 2];
    if (size == kFree) continue;
    const int64_t stride = window.strides[axis];
    const int64_t slack = rounding == op::Pool::Rounding::kFloor ? 0 : stride - 1;
    const int64_t room =
        size + window.pads_begin[axis] + window.pads_end[axis] - window.extent(axis) + slack;
    // Paddle divides towards zero, so a pool may overhang a small input by less than its stride.
    // PP-OCR's classifier relies on that at the size that it declares.
    const bool may_overhang = std::holds_alternative<op::Pool>(op) && size > 0;
    require(room >= 0 || (may_overhang && room > -stride),
            "the {} window does not fit in an input of shape {}", window.kernel, input);
    int64_t count = room / stride + 1;
    if (rounding == op::Pool::Rounding::kCeilInside &&
        (count - 1) * stride >= size + window.pads_begin[axis]) {
      --count;
    }
    output[axis + 2] = count;
  }
  return output;
}

/// Checks what Conv and ConvTranspose share, and returns the shape of the weights.
Shape filter_shape(const Operands& in, const Window& window, int64_t groups) {
  Shape expected{kFree, kFree};
  for (const int64_t size : window.kernel) expected.push_back(size);
  in.expect(1, in[0].dtype, expected, "weights");
  const Shape weights = in.shape(1, expected.rank(), "weights");
  require(groups >= 1 && groups <= kMaxWindow && (weights[0] == kFree || weights[0] % groups == 0),
          "weights of shape {} do not split into {} groups", weights, groups);
  return weights;
}

int64_t times(int64_t size, int64_t factor) {
  return size == kFree ? kFree : checked_mul(size, factor);
}

void check_channels(const Shape& input, int64_t channels) {
  require(may_equal(input[1], channels), "expected {} input channels, found shape {}", channels,
          input);
}

}  // namespace

Shape convolved_shape(const Window& window, const Shape& input, int64_t inputs, int64_t outputs) {
  check_window(window, 0);
  check_channels(input, inputs);
  Shape output = slide(op::Conv{window}, input, op::Pool::Rounding::kFloor);
  output[1] = outputs;
  return output;
}

Types infer(const op::Conv& conv, const Operands& in) {
  check_window(conv.window, 0);
  const Shape input = in.shape(0, conv.window.rank() + 2, "an input");
  const Shape weights = filter_shape(in, conv.window, conv.groups);
  const Shape output =
      convolved_shape(conv.window, input, times(weights[1], conv.groups), weights[0]);
  return with_bias_and_epilogue(in, {in[0].dtype, output}, output[1]);
}

Types infer(const op::ConvTranspose& conv, const Operands& in) {
  check_window(conv.window, -kMaxWindow);
  if (conv.output_size.rank() > 0) {
    check_list(conv.output_size, conv.window.rank(), 1, "output sizes");
  }
  const Shape input = in.shape(0, conv.window.rank() + 2, "an input");
  const Shape weights = filter_shape(in, conv.window, conv.groups);
  check_channels(input, weights[0]);
  const Window window = resolve_window(in.node.op, input);
  Shape output = input;
  output[1] = times(weights[1], conv.groups);
  for (int axis = 0; axis < window.rank(); ++axis) {
    int64_t& size = output[axis + 2];
    if (size == kFree) continue;
    size = (size - 1) * window.strides[axis] + window.extent(axis) - window.pads_begin[axis] -
           window.pads_end[axis];
    require(size > 0, "the padding leaves no output for an input of shape {}", input);
  }
  return with_bias_and_epilogue(in, {in[0].dtype, output}, output[1]);
}

Types infer(const op::Pool& pool, const Operands& in) {
  check_window(pool.window, 0);
  Shape output = in.shape(0, pool.window.rank() + 2, "an input");
  if (pool.integers) {
    require(pool.kind == op::Pool::Kind::kAverage, "only an average computes in integers");
    const Shape cells = pool.adaptive ? output.slice(2, output.rank()) : pool.window.kernel;
    check_integer_average(*pool.integers, in, cells.elements());
  }
  if (pool.adaptive) {
    std::copy(pool.window.kernel.begin(), pool.window.kernel.end(), output.begin() + 2);
  } else {
    const bool automatic = pool.window.padding != Window::Padding::kExplicit;
    output = slide(in.node.op, output, automatic ? op::Pool::Rounding::kFloor : pool.rounding);
  }
  if (!pool.indices) return {{in[0].dtype, output}};
  require(pool.kind == op::Pool::Kind::kMax, "only a maximum has indices");
  return {{in[0].dtype, output}, {DType::kInt64, output}};
}

Types infer(const op::Resize& resize, const Operands& in) {
  require(in.has(1) != in.has(2), "expected either sizes or scales");
  if (resize.integers) {
    require(resize.mode == op::Resize::Mode::kLinear && !resize.antialias &&
                resize.transform != op::Resize::Transform::kCropAndResize,
            "only plain linear resizing computes in integers");
    check_integer_average(*resize.integers, in, 1);
  }
  if (!in[0].ranked) return {in[0]};
  Type output = in[0];
  if (in.decided()) {
    const std::vector<ResizeAxis> axes = resize_axes(in.graph, in.node);
    for (int axis = 0; axis < output.shape.rank(); ++axis) output.shape[axis] = axes[axis].size;
    return {output};
  }
  if (resize.axes.rank() == 0) return {in.blurred()};
  for (const int64_t axis : normalize_axes(resize.axes, output.shape.rank())) {
    output.shape[axis] = kFree;
  }
  return {output};
}

Types infer(const op::GridSample& /*sample*/, const Operands& in) {
  in.expect_float(1);
  const Type& ranked = in[0].ranked ? in[0] : in[1];
  if (!ranked.ranked) return {in[0]};
  const int rank = ranked.shape.rank();
  require(rank >= 3, "expected an image, found shape {}", ranked.shape);
  const Shape input = in.shape(0, rank, "an input");
  const Shape grid = in.shape(1, rank, "a grid");
  require(may_equal(grid[0], input[0]) && may_equal(grid.back(), rank - 2),
          "a grid of shape {} does not suit an input of shape {}", grid, input);
  require(std::find(input.begin() + 2, input.end(), 0) == input.end(),
          "cannot sample an empty image of shape {}", input);
  Shape output = input;
  std::copy(grid.begin() + 1, grid.end() - 1, output.begin() + 2);
  return {{in[0].dtype, output}};
}

Types infer(const op::RoiAlign& align, const Operands& in) {
  in.expect_float(0);
  in.expect_integer(2, "image indices");
  check_list({align.height, align.width}, 2, 1, "output sizes");
  const Shape input = in.shape(0, 4, "an input");
  in.expect(1, in[0].dtype, {kFree, 4}, "boxes");
  const int64_t count = in.shape(1, 2, "boxes")[0];
  in.expect(2, in[2].dtype, {count}, "image indices");
  return {{in[0].dtype, {count, input[1], align.height, align.width}}};
}

}  // namespace skiff::rules
