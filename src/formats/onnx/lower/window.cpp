// Operators that slide a window over an image: convolution, pooling and their inverses.
#include <algorithm>

#include "base/convert.h"
#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "builder/compositions.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

using Kind = op::Reduce::Kind;
using Padding = Window::Padding;

/// A list attribute with `count` entries, each at least `least`, which is also the default.
Shape window_list(const Call& node, std::string_view name, int count, int64_t least) {
  const std::vector<int64_t> values = node.integers(name);
  if (values.empty()) return Shape::filled(count, least);
  require(std::ssize(values) == count, "'{}' must have {} entries, found {}", name, count,
          values.size());
  for (const int64_t value : values) {
    require(value >= least && value <= INT32_MAX, "'{}' cannot be {}", name, value);
  }
  return Shape(values);
}

/// The kernel, and the strides and the pads that every window has.
Window plain_window(const Call& node, const Shape& kernel) {
  const int rank = kernel.rank();
  require(rank > 0, "attribute 'kernel_shape' is missing");
  for (const int64_t size : kernel) {
    require(size > 0 && size <= INT32_MAX, "the kernel cannot be {}", kernel);
  }
  Window window = Window::of(kernel);
  window.strides = window_list(node, "strides", rank, 1);
  const Shape pads = window_list(node, "pads", 2 * rank, 0);
  window.pads_begin = pads.slice(0, rank);
  window.pads_end = pads.slice(rank, 2 * rank);
  return window;
}

Window dilated_window(const Call& node, const Shape& kernel) {
  Window window = plain_window(node, kernel);
  window.dilations = window_list(node, "dilations", kernel.rank(), 1);
  return window;
}

/// Whether the pads of an axis are none, or those that automatic padding gives for some input.
bool restates_padding(const Window& window, int axis) {
  const int64_t total = window.pads_begin[axis] + window.pads_end[axis];
  if (total == 0) return true;
  const Shape& smaller =
      window.padding == Padding::kSameUpper ? window.pads_begin : window.pads_end;
  return window.padding != Padding::kExplicit && smaller[axis] == total / 2 &&
         total < window.extent(axis) && total >= window.extent(axis) - window.strides[axis];
}

Window window_of(const Call& node, const Shape& kernel) {
  Window window = dilated_window(node, kernel);
  const std::string_view automatic = node.text("auto_pad", "");
  if (automatic.empty() || automatic == "NOTSET") return window;
  if (automatic != "VALID") {
    window.padding = node.choice<Padding>("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER"});
  }
  // ONNX forbids having both, but converters write them.
  for (int axis = 0; axis < window.rank(); ++axis) {
    require(restates_padding(window, axis), "attribute 'pads' contradicts auto_pad {}", automatic);
    window.pads_begin[axis] = window.pads_end[axis] = 0;
  }
  return window;
}

Window pool_window(const Call& node) {
  return window_of(node, Shape(node.integers("kernel_shape")));
}

Window conv_window(const Call& node, Var weights) {
  if (node.has("kernel_shape")) return pool_window(node);
  require(weights.rank() > 2, "the weights need at least 3 axes, found {}", weights.type());
  const Shape kernel = weights.type().shape.slice(2, weights.rank());
  if (!kernel.is_fixed()) unsupported("the kernel's size must be known when the model is loaded");
  return window_of(node, kernel);
}

op::Conv conv_of(const Call& node, Var weights) {
  return {.window = conv_window(node, weights), .groups = node.integer("group", 1)};
}

/// Of the cells by which a transposed convolution's full output exceeds the wanted one, those that
/// are cut from the beginning. Where it falls short, cells are added at the end alone.
Var leading_share(Var excess, Padding padding) {
  return maximum(padding == Padding::kSameUpper ? excess / 2 : excess - excess / 2, 0);
}

Var conv_transpose(const Call& node) {
  const auto list = [&](const Shape& values) { return Integers(values).in(node.builder()); };
  const Var x = node[0];
  const Window declared = conv_window(node, node[1]);
  const int rank = declared.rank();
  const Var strides = list(declared.strides);
  const Var extra = list(window_list(node, "output_padding", rank, 0));
  const auto with_pads = [&](Var begin, Var end, Var bias) {
    op::ConvTranspose conv{.window = declared, .groups = node.integer("group", 1)};
    conv.window.padding = Padding::kExplicit;
    conv.window.pads_begin = Shape(to_integers(begin.constant()));
    conv.window.pads_end = Shape(to_integers((end - extra).constant()));
    return node.add(conv, {x, node[1], bias});
  };
  const Shape sizes(node.integers("output_shape"));
  if (sizes.rank() == 0 && declared.padding == Padding::kExplicit) {
    return with_pads(list(declared.pads_begin), list(declared.pads_end), node.optional(2));
  }

  // Without sizes the output is in * stride, and the excess is the same for any input.
  Var excess = (list(declared.kernel) - 1) * list(declared.dilations) + 1 + extra - strides;
  if (sizes.rank() > 0) {
    require(sizes.rank() == rank || sizes.rank() == rank + 2,
            "'output_shape' must have {} entries, found {}", rank, sizes.rank());
    // Some exporters put the batch and the channels in front of the sizes.
    excess = excess + dims(x, 2) * strides - slice(list(sizes), {-rank}, {kEnd}, {0});
  }
  const Var begin = leading_share(excess, declared.padding);
  if (excess.constant()) return with_pads(begin, excess - begin, node.optional(2));
  const Var full = with_pads(extra * 0, extra * 0, Var());
  const Var y =
      node.add(op::Pad{}, {full, concat({-begin, begin - excess}, 0), Var(), axes_from(x, 2)});
  return node.optional(2) ? y + along_axis(node[2], y, 1) : y;
}

op::Pool pool_of(const Call& node, op::Pool::Kind kind) {
  op::Pool pool{.kind = kind, .window = pool_window(node)};
  if (node.flag("ceil_mode") && pool.window.padding == Padding::kExplicit) {
    pool.rounding = op::Pool::Rounding::kCeilInside;
  }
  return pool;
}

/// Positions in x as they would be if its spatial axes were stored in the opposite order.
Var column_major(Var positions, Var x, int spatial_rank) {
  Var reversed = positions * 0;
  Var plane = x.builder().integers({1});
  for (int axis = -1; axis >= -spatial_rank; --axis) {
    reversed = reversed * dim(x, axis) + apply(Fn::kMod, positions, dim(x, axis));
    positions = positions / dim(x, axis);
    plane = plane * dim(x, axis);
  }
  return positions * plane + reversed;
}

/// An average that divides by all the taps of every window. The cells that rounding up adds are
/// spelt out as padding.
op::Pool over_whole_windows(op::Pool pool) {
  Window& window = pool.window;
  for (int axis = 0; axis < window.rank() && pool.rounding != op::Pool::Rounding::kFloor; ++axis) {
    window.pads_end[axis] =
        std::min(window.pads_end[axis] + window.strides[axis] - 1, window.extent(axis) - 1);
  }
  pool.rounding = op::Pool::Rounding::kFloor;
  pool.count_padding = true;
  return pool;
}

Var lp_pool(const Call& node) {
  const op::Pool pool = over_whole_windows(pool_of(node, op::Pool::Kind::kAverage));
  const double p = node.number("p", 2);
  const Var mean = node.add(pool, {apply(Fn::kPow, apply(Fn::kAbs, node[0]), p)});
  return apply(Fn::kPow, mean * static_cast<double>(pool.window.kernel.elements()), 1 / p);
}

Var global_pool(Kind kind, Var x) { return reduce(kind, x, axes_from(x, 2), true); }

Var global_lp_pool(const Call& node) {
  const double p = node.number("p", 2);
  const Var powers = apply(Fn::kPow, apply(Fn::kAbs, node[0]), p);
  return apply(Fn::kPow, global_pool(Kind::kSum, powers), 1 / p);
}

Var max_unpool(const Call& node) {
  Builder& builder = node.builder();
  const auto list = [&](const Shape& values) { return Integers(values).in(builder); };
  const Window window = plain_window(node, Shape(node.integers("kernel_shape")));
  const Var x = node[0];
  const Var sizes = (dims(x, 2) - 1) * list(window.strides) + list(window.kernel) -
                    list(window.pads_begin) - list(window.pads_end);
  const Var shape = node.optional(2) ? node[2] : concat({dims(x, 0, 2), sizes}, 0);
  const Var zeros = flatten(filled(builder, shape, 0, x.dtype()));
  return reshape(node.add(op::Scatter{}, {zeros, flatten(node[1]), flatten(x)}), shape);
}

/// Each column is added where its block lies in the padded image, and the padding is cut off.
Var columns_to_image(const Call& node) {
  Builder& builder = node.builder();
  const Var x = node[0];
  const int64_t rank = node[1].size(0);
  if (rank == kFree) unsupported("the image's rank must be known when the model is loaded");
  const Window window = dilated_window(node, Shape::filled(rank, 1));
  const Var begin = Integers(window.pads_begin).in(builder);
  const Var end = Integers(window.pads_end).in(builder);
  const Var padded = node[1] + begin + end;
  Var positions = filled(builder, {1, 1}, 0, DType::kInt64);  // [taps, blocks]
  for (int axis = 0; axis < rank; ++axis) {
    const Var size = slice(padded, {axis}, {axis + 1}, {0});
    const Var block = slice(node[2], {axis}, {axis + 1}, {0});
    const Var dilation = builder.integers({window.dilations[axis]});
    const Var stride = builder.integers({window.strides[axis]});
    const Var blocks = (size - (block - 1) * dilation - 1) / stride + 1;
    const Var along = unsqueeze(iota(block) * dilation, {1, 2}) + iota(blocks) * stride;
    positions = merge_axes(merge_axes(unsqueeze(positions, {1, 3}) * size + along, 2, 3), 0, 1);
  }
  const Var planes = concat({dim(x, 0), dim(x, 1) / dim(positions, 0)}, 0);
  const Var zeros = filled(builder, concat({planes, padded}, 0), 0, x.dtype());
  const Var sums = node.add(
      op::Scatter{op::Indexing::kSlices, 2, op::Scatter::Reduction::kAdd},
      {merge_axes(zeros, 2, -1), positions, reshape(x, concat({planes, shape_of(positions)}, 0))});
  return slice(reshape(sums, shape_of(zeros)), begin, padded - end, axes_from(zeros, 2));
}

constexpr OperatorImporter kWindows[] = {
    {"AveragePool", [](const Call& n) { return average_pool(n, n[0]); }},
    {"Col2Im", columns_to_image},
    {"Conv", [](const Call& n) { return convolve(n, n[0], n[1], n.optional(2)); }},
    {"ConvTranspose", conv_transpose},
    {"DeformConv",
     [](const Call& n) {
       return deformable_conv(n[0], n[2], n.optional(4), n[1], n.optional(3), conv_of(n, n[1]),
                              n.integer("offset_group", 1));
     }},
    {"GlobalAveragePool", [](const Call& n) { return global_pool(Kind::kMean, n[0]); }},
    {"GlobalLpPool", global_lp_pool},
    {"GlobalMaxPool", [](const Call& n) { return global_pool(Kind::kMax, n[0]); }},
    {"LpPool", lp_pool},
    {"MaxPool", [](const Call& n) { return max_pool(n, n[0]); }},
    {"MaxUnpool", max_unpool},
};

}  // namespace

Var convolve(const Call& node, Var x, Var weights, Var bias) {
  return node.add(conv_of(node, weights), {x, weights, bias});
}

Vars max_pool(const Call& node, Var x) {
  op::Pool pool = pool_of(node, op::Pool::Kind::kMax);
  pool.indices = node.wants(1);
  Vars results = node.builder().add_multi(pool, {&x, 1});
  if (node.flag("storage_order") && pool.indices) {
    results[1] = column_major(results[1], x, pool.window.rank());
  }
  return results;
}

Var average_pool(const Call& node, Var x, bool whole_windows) {
  op::Pool pool = pool_of(node, op::Pool::Kind::kAverage);
  pool.count_padding = node.flag("count_include_pad");
  return node.add(whole_windows && pool.count_padding ? over_whole_windows(pool) : pool, {x});
}

OperatorImporters window_importers() { return kWindows; }

}  // namespace skiff::onnx
