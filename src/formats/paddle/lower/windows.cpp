// Convolution and pooling: the operators that slide a window over an image.
#include <cmath>
#include <limits>

#include "builder/compositions.h"
#include "formats/paddle/lower/families.h"

namespace skiff::paddle {
namespace {

/// One entry for each spatial axis. A single value stands for all.
Shape per_axis(const Call& c, std::string_view attribute, int rank, int64_t fallback) {
  const Ints values = c.ints(attribute);
  if (values.size() <= 1) return Shape::filled(rank, values.empty() ? fallback : values[0]);
  require(std::ssize(values) == rank, "expected {} {}, found {}", rank, attribute, values.size());
  return Shape(values);
}

Window window_of(const Call& c, const Shape& kernel) {
  const int rank = kernel.rank();
  Window window = Window::of(kernel);
  window.strides = per_axis(c, "strides", rank, 1);
  const std::string algorithm = c.choice("padding_algorithm", "EXPLICIT SAME VALID");
  if (algorithm != "EXPLICIT") c.overridden("paddings dilations");
  // Paddle drops the dilation along with the explicit padding.
  if (algorithm == "SAME") {
    window.padding = Window::Padding::kSameUpper;
    return window;
  }
  window.dilations = per_axis(c, "dilations", rank, 1);
  if (algorithm == "VALID") return window;
  const Ints pads = c.ints("paddings");
  if (std::ssize(pads) != 2 * rank) {
    window.pads_begin = window.pads_end = per_axis(c, "paddings", rank, 0);
    return window;
  }
  for (int axis = 0; axis < rank; ++axis) {
    window.pads_begin[axis] = pads[2 * axis];
    window.pads_end[axis] = pads[2 * axis + 1];
  }
  return window;
}

Window window_of(const Call& c, Var filter) {
  require(filter.rank() > 2, "expected a filter, found {}", filter.type());
  const Shape kernel = filter.type().shape.slice(2, filter.rank());
  if (!kernel.is_fixed()) unsupported("its filter's size is computed while the model runs");
  return window_of(c, kernel);
}

int64_t groups_of(const Call& c) { return std::max<int64_t>(c.integer("groups", 1), 1); }

Var bias_of(const Call& c) { return c.has("Bias") ? flatten(c.input("Bias")) : Var(); }

Var convolution(const Call& c) {
  const Var x = to_channels_first(c, c.input("Input"));
  const Var filter = weights(c, "Filter", x, 0);
  const op::Conv conv{window_of(c, filter), groups_of(c)};
  return from_channels_first(c, c.builder().add(conv, {x, filter, bias_of(c)}));
}

Var transposed_convolution(const Call& c) {
  Builder& b = c.builder();
  const Var x = to_channels_first(c, c.input("Input"));
  const Var filter = weights(c, "Filter", x, 1);
  op::ConvTranspose conv{window_of(c, filter), groups_of(c)};
  Window& window = conv.window;
  const bool same =
      std::exchange(window.padding, Window::Padding::kExplicit) != Window::Padding::kExplicit;
  const Var requested = c.integers("output_size");
  const bool sized = requested.size(0) != 0;
  const Shape extra = per_axis(c, "output_padding", window.rank(), 0);
  if (!same && requested.constant()) {
    conv.output_size = Shape(c.ints("output_size"));
    for (int axis = 0; axis < window.rank() && !sized; ++axis) window.pads_end[axis] -= extra[axis];
    return from_channels_first(c, b.add(conv, {x, filter, bias_of(c)}));
  }

  // The padding or the size is not known yet: make the largest output that could be meant, and cut.
  const Var strides = Integers(window.strides).in(b);
  const Var kernel = Integers(window.kernel).in(b);
  Var first = strides * 0;
  Var sizes = requested;
  if (same) {
    // Paddle pads as a forward convolution of this input would.
    const Var last_start = dims(x, 2) - 1;
    const Var padding = maximum(kernel - 1 - apply(Fn::kMod, last_start, strides), 0);
    first = padding / 2;
    if (!sized) sizes = last_start * strides + kernel - padding + Integers(extra).in(b);
  }
  for (int axis = 0; axis < window.rank(); ++axis) window.pads_end[axis] -= window.strides[axis];
  const Var whole = b.add(conv, {x, filter, bias_of(c)});
  return from_channels_first(c, slice(whole, first, first + sizes, axes_from(whole, 2)));
}

Var deformable_convolution(const Call& c) {
  const Var filter = c.sized("Filter", 2);
  return deformable_conv(c.input("Input"), c.input("Offset"), c.optional("Mask"), filter, Var(),
                         {window_of(c, filter), groups_of(c)}, c.integer("deformable_groups", 1));
}

op::Pool pool_of(const Call& c, int rank, bool average) {
  const bool global = c.flag("global_pooling");
  const Shape kernel = global ? Shape::filled(rank, 1) : per_axis(c, "ksize", rank, 0);
  op::Pool pool{.kind = average ? op::Pool::Kind::kAverage : op::Pool::Kind::kMax,
                .adaptive = c.flag("adaptive") || global};
  pool.window = pool.adaptive ? Window::of(kernel) : window_of(c, kernel);
  if (pool.adaptive) {
    c.overridden("ksize strides paddings padding_algorithm ceil_mode exclusive");
    return pool;
  }
  if (c.flag("ceil_mode")) pool.rounding = op::Pool::Rounding::kCeil;
  pool.count_padding = !c.flag("exclusive", true) && average;
  return pool;
}

/// `result` with `value` wherever a window holds only padding, for which Pool gives 0.
Var for_empty_windows(const op::Pool& pool, Var x, Var result, double value) {
  const Window& window = pool.window;
  bool possible = false;
  for (int axis = 0; axis < window.rank() && !pool.adaptive; ++axis) {
    const int64_t overhang =
        pool.rounding == op::Pool::Rounding::kCeil ? window.strides[axis] - 1 : 0;
    possible = possible || std::max(window.pads_begin[axis], window.pads_end[axis] + overhang) >=
                               window.extent(axis);
  }
  if (!possible || window.padding != Window::Padding::kExplicit) return result;
  Builder& b = x.builder();
  const Var plane = filled(b, concat({b.integers({1, 1}), dims(x, 2)}, 0), 1, DType::kFloat32);
  const Var reached = b.add(op::Pool{.window = window, .rounding = pool.rounding}, {plane});
  return select(equal(reached, 0), value, result);
}

/// Paddle's search for a maximum starts from the lowest float, and its mean of nothing is 0 / 0.
Var pool_in_paddle(const Call& c, const op::Pool& pool, Var x) {
  const Var result = c.builder().add(pool, {x});
  if (pool.count_padding || c.program().from_lite || !is_float(x.dtype())) return result;
  const bool is_max = pool.kind == op::Pool::Kind::kMax;
  return for_empty_windows(pool, x, result, is_max ? std::numeric_limits<float>::lowest() : NAN);
}

/// An average that counts padding takes the padding at the end to be as long as that at the start.
/// So that much becomes part of the input, and the rest is not counted.
Var average_with_uneven_padding(op::Pool pool, Var x) {
  Builder& b = x.builder();
  Window& window = pool.window;
  const Var sizes = dims(b.add(pool, {x}), 2);
  Var counted = Integers(window.pads_begin).in(b);
  if (window.padding != Window::Padding::kExplicit) {
    const Var spanned =
        (sizes - 1) * Integers(window.strides).in(b) + Integers(window.kernel).in(b);
    counted = maximum(spanned - dims(x, 2), 0) / 2;
    window.pads_end = Shape::filled(window.rank(), 1);
  }
  for (int axis = 0; axis < window.rank(); ++axis) {
    window.pads_end[axis] =
        std::max<int64_t>(window.pads_end[axis] - std::exchange(window.pads_begin[axis], 0), 0);
  }
  window.padding = Window::Padding::kExplicit;
  pool.count_padding = false;
  const Var padded = b.add(op::Pad{}, {x, concat({counted, counted}, 0), Var(), axes_from(x, 2)});
  return slice(b.add(pool, {padded}), sizes * 0, sizes, axes_from(x, 2));
}

template <int kRank>
Var pooling(const Call& c) {
  require(c.given("pooling_type"), "the attribute pooling_type is missing");
  const std::string kind = c.choice("pooling_type", "max avg");
  const Var x = to_channels_first(c, c.x());
  const op::Pool pool = pool_of(c, kRank, kind == "avg");
  const bool even = pool.window.padding == Window::Padding::kExplicit &&
                    pool.window.pads_begin == pool.window.pads_end;
  return from_channels_first(c, even || !pool.count_padding ? pool_in_paddle(c, pool, x)
                                                            : average_with_uneven_padding(pool, x));
}

template <int kRank>
Var pooling_with_index(const Call& c) {
  op::Pool pool = pool_of(c, kRank, false);
  const Var x = c.x();
  // Two nodes, so that a model that ignores the positions keeps the fast kernel.
  const Var values = pool_in_paddle(c, pool, x);
  pool.indices = true;
  const Var positions = c.builder().add_multi(pool, {&x, 1})[1];
  const Var plane = reduce(ReduceKind::kProduct, dims(x, 2), Var(), false);
  c.set("Mask",
        for_empty_windows(pool, x, cast(apply(Fn::kMod, positions, plane), DType::kInt32), -1));
  return values;
}

Var unfold(const Call& c) {
  Builder& b = c.builder();
  const Shape kernel = per_axis(c, "kernel_sizes", 2, 1);
  const Shape strides = per_axis(c, "strides", 2, 1);
  const Shape dilations = per_axis(c, "dilations", 2, 1);
  // Here alone Paddle lists all the beginnings before the ends.
  Var x = b.add(op::Pad{}, {c.x(), c.integers("paddings"), Var(), b.integers({2, 3})});
  for (const int axis : {1, 0}) {
    const Var taps = iota(b.integers({kernel[axis]})) * b.integers({dilations[axis]});
    const Var stride = b.integers({strides[axis]});
    const Var count = (dim(x, 2 + axis) - pick(taps, -1, 0) - 1) / stride + 1;
    x = take(x, unsqueeze(taps, {1}) + iota(count) * stride, 2 + axis);
  }
  return merge_axes(merge_axes(transpose(x, {0, 1, 2, 4, 3, 5}), 4, 5), 1, 3);
}

constexpr OperatorImporter kWindows[] = {
    {"conv2d", convolution, "Output"},
    {"conv2d_transpose", transposed_convolution, "Output"},
    {"conv3d", convolution, "Output"},
    {"conv3d_transpose", transposed_convolution, "Output"},
    {"deformable_conv", deformable_convolution, "Output"},
    {"deformable_conv_v1", deformable_convolution, "Output"},
    {"depthwise_conv2d", convolution, "Output"},
    {"depthwise_conv2d_transpose", transposed_convolution, "Output"},
    {"max_pool2d_with_index", pooling_with_index<2>},
    {"max_pool3d_with_index", pooling_with_index<3>},
    {"pool2d", pooling<2>},
    {"pool3d", pooling<3>},
    {"unfold", unfold, "Y"},
};

}  // namespace

OperatorImporters window_importers() { return kWindows; }

}  // namespace skiff::paddle
