#include "builder/compositions.h"

#include <numbers>

#include "base/math.h"
#include "builder/arithmetic.h"
#include "builder/axes.h"

namespace skiff {
namespace {

Var scale_channels(Var x, Var scale, Var bias, int64_t axis) {
  if (scale) x = x * along_axis(cast(scale, x.dtype()), x, axis);
  return bias ? x + along_axis(cast(bias, x.dtype()), x, axis) : x;
}

/// Evenly spaced coordinates in -1..1, for the cells along an axis of this size.
Var grid_coordinates(Var size, DType dtype, bool align_corners) {
  const Var count = cast(size, dtype);
  const Var doubled = cast(iota(size), dtype) * 2;
  return (align_corners ? doubled / maximum(count - 1, 1) : (doubled + 1) / count) - 1;
}

/// [taps, out]: along one axis, the input position that each tap reads for each output.
Var tap_positions(const Window& window, int axis, Var outputs, DType dtype) {
  Builder& builder = outputs.builder();
  const Var taps = iota(builder.integers({window.kernel.elements()}));
  const Var columns = builder.integers({window.kernel[1]});
  const Var tap = axis == 0 ? taps / columns : apply(Fn::kMod, taps, columns);
  const Var reach = unsqueeze(tap * builder.integers({window.dilations[axis]}), {1});
  const Var start = iota(outputs) * builder.integers({window.strides[axis]});
  return cast(start + reach - builder.integers({window.pads_begin[axis]}), dtype);
}

}  // namespace

Var batch_norm(Var x, Var scale, Var bias, Var mean, Var variance, float epsilon, int64_t axis) {
  // Half precision would lose a small epsilon.
  const DType wide = x.dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  const Var factor = cast(scale, wide) / apply(Fn::kSqrt, cast(variance, wide) + epsilon);
  return scale_channels(x, factor, cast(bias, wide) - cast(mean, wide) * factor, axis);
}

Var instance_norm(Var x, Var scale, Var bias, float epsilon) {
  const auto per_channel = [&](Var v) { return v ? along_axis(cast(v, x.dtype()), x, 1) : v; };
  return x.builder().add(op::Norm{.axis = 2, .epsilon = epsilon},
                         {x, per_channel(scale), per_channel(bias)});
}

Var group_norm(Var x, Var scale, Var bias, int64_t groups, float epsilon) {
  require(groups > 0, "the number of groups must be positive, found {}", groups);
  Builder& builder = x.builder();
  const Var count = builder.integers({groups});
  const Var grouped = reshape(x, concat({dim(x, 0), count, dim(x, 1) / count, dims(x, 2)}, 0));
  const Var normal = builder.add(op::Norm{.axis = 2, .epsilon = epsilon}, {grouped});
  return scale_channels(merge_axes(normal, 1, 2), scale, bias, 1);
}

Var local_response_norm(Var x, int64_t size, int64_t before, float alpha, float beta, float bias) {
  require(size > 0, "the size must be positive, found {}", size);
  // The channels become the rows of a one-channel image, and are pooled.
  op::Pool pool{.kind = op::Pool::Kind::kAverage, .window = Window::of({size, 1})};
  pool.window.pads_begin[0] = before;
  pool.window.pads_end[0] = size - 1 - before;
  pool.count_padding = true;
  const Var rows = unsqueeze(merge_axes(unsqueeze(x * x, {-1}), 2, -1), {1});
  const Var mean = reshape(x.builder().add(pool, {rows}), shape_of(x));
  return x * apply(Fn::kPow, mean * (alpha * static_cast<double>(size)) + bias, -beta);
}

Var tile(Var x, Var repeats) {
  Builder& builder = x.builder();
  repeats = cast(repeats, DType::kInt64);
  const int64_t rank = x.ranked() ? x.rank() : repeats.size(0);
  if (rank == kFree) unsupported("tiling needs a rank that is known when the model is loaded");
  require(repeats.rank() == 1 && (repeats.size(0) == rank || repeats.size(0) == kFree),
          "expected {} repeats, found {}", rank, repeats.type());
  // The innermost axis goes first, so that the later and larger copies are of long runs.
  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    const Var count = slice(repeats, {axis}, {axis + 1}, {0});
    if (count.constant() && count.constant().values<int64_t>()[0] == 1) continue;
    const Var shape = concat({count, Integers(Shape::filled(rank - axis, 1)).in(builder)}, 0);
    x = merge_axes(expand(unsqueeze(x, {axis}), shape), axis, axis + 1);
  }
  return x;
}

Var depth_to_space(Var x, int64_t block, BlockOrder order) {
  require(block > 0, "the block size must be positive, found {}", block);
  const bool block_first = order == BlockOrder::kBlockFirst;
  const Var side = x.builder().integers({block});
  const Var depth = dim(x, 1) / (side * side);
  const Var split = concat(block_first ? Vars{side, side, depth} : Vars{depth, side, side}, 0);
  const Var blocks = transpose(reshape(x, concat({dim(x, 0), split, dims(x, 2)}, 0)),
                               block_first ? Shape{0, 3, 4, 1, 5, 2} : Shape{0, 1, 4, 2, 5, 3});
  return reshape(blocks, concat({dim(x, 0), depth, dims(x, 2) * side}, 0));
}

Var space_to_depth(Var x, int64_t block, BlockOrder order) {
  require(block > 0, "the block size must be positive, found {}", block);
  const Var side = x.builder().integers({block});
  const Var blocks =
      reshape(x, concat({dims(x, 0, 2), dim(x, 2) / side, side, dim(x, 3) / side, side}, 0));
  const bool block_first = order == BlockOrder::kBlockFirst;
  return merge_axes(
      transpose(blocks, block_first ? Shape{0, 3, 5, 1, 2, 4} : Shape{0, 1, 3, 5, 2, 4}), 1, 3);
}

Var triangle(Var x, Var diagonal, bool upper) {
  const Var above = iota(dim(x, -1)) - unsqueeze(iota(dim(x, -2)), {1});
  const Var limit = cast(as_scalar(diagonal), DType::kInt64);
  return select(upper ? less_equal(limit, above) : less_equal(above, limit), x, 0);
}

Var affine_grid(Var theta, Var shape, bool align_corners) {
  Builder& builder = theta.builder();
  const int64_t rank = shape.size(0) != kFree ? shape.size(0) - 2 : theta.size(1);
  if (rank == kFree) unsupported("the grid's rank must be known when the model is loaded");
  require(rank == 2 || rank == 3, "an affine grid has 2 or 3 spatial axes, found {}", rank);
  const Var sizes = slice(shape, {2}, {kEnd}, {0});
  const Var ones = filled(builder, sizes, 1, theta.dtype());
  Vars columns;
  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    const Var size = slice(sizes, {axis}, {axis + 1}, {0});
    const Var line = grid_coordinates(size, theta.dtype(), align_corners);
    columns.push_back(reshape(ones * along_axis(line, ones, axis), {-1, 1}));
  }
  columns.push_back(reshape(ones, {-1, 1}));
  const Var points = builder.add(op::MatMul{}, {concat(columns, 1), transpose(theta, {0, 2, 1})});
  return reshape(points, concat({dim(theta, 0), sizes, builder.integers({rank})}, 0));
}

// Every tap is sampled into a channel of its own, and a 1x1 convolution then sums them.
Var deformable_conv(Var x, Var offsets, Var mask, Var weights, Var bias, const op::Conv& conv,
                    int64_t offset_groups) {
  if (conv.window.rank() != 2) unsupported("deformable convolution is supported only in 2-D");
  require(offset_groups > 0, "the offset groups must be positive, found {}", offset_groups);
  Builder& builder = x.builder();
  const Var images = dim(x, 0) * builder.integers({offset_groups});
  const Var taps = builder.integers({conv.window.kernel.elements()});
  const Var out = dims(offsets, 2);
  const Var pairs = reshape(offsets, concat({images, taps, builder.integers({2}), out}, 0));
  // With sides that are powers of two, scaling a position to -1..1 and back loses nothing.
  const Var exponents = apply(Fn::kLog, cast(dims(x, 2), DType::kFloat64)) / std::numbers::ln2;
  const Var sides = cast(apply(Fn::kPow, 2, apply(Fn::kCeil, exponents)), DType::kInt64);
  x = builder.add(op::Pad{},
                  {x, concat({sides * 0, sides - dims(x, 2)}, 0), Var(), builder.integers({2, 3})});
  const auto coordinate = [&](int axis) {
    const Var regular = tap_positions(conv.window, axis, dim(offsets, 2 + axis), x.dtype());
    const Var position = take(pairs, builder.scalar(axis, DType::kInt64), 2) +
                         unsqueeze(regular, {axis == 0 ? 2 : 1});
    return unsqueeze((position * 2 + 1) / cast(dim(x, 2 + axis), x.dtype()) - 1, {-1});
  };
  const Var grid = merge_axes(concat({coordinate(1), coordinate(0)}, -1), 2, 3);
  const Var planes = reshape(x, concat({images, builder.integers({-1}), dims(x, 2)}, 0));
  Var samples = builder.add(op::GridSample{}, {planes, grid});
  if (mask) {
    const Var shape = concat({images, builder.integers({1}), taps, builder.integers({-1})}, 0);
    samples = samples * reshape(mask, shape);
  }
  const Var columns = reshape(samples, concat({dim(x, 0), dim(x, 1) * taps, out}, 0));
  return builder.add(op::Conv{.window = Window::of({1, 1}), .groups = conv.groups},
                     {columns, unsqueeze(merge_axes(weights, 1, 3), {2, 3}), bias});
}

}  // namespace skiff
