// Operators on images: convolution, pooling, resizing and sampling.
#include <algorithm>

#include "base/convert.h"
#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "builder/composites.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

using Kind = op::Reduce::Kind;
using Padding = Window::Padding;
using Resize = op::Resize;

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

Window window_of(const Call& node, const Shape& kernel) {
  const int rank = kernel.rank();
  require(rank > 0, "attribute 'kernel_shape' is missing");
  for (const int64_t size : kernel) {
    require(size > 0 && size <= INT32_MAX, "the kernel cannot be {}", kernel);
  }
  Window window = Window::of(kernel);
  window.strides = window_list(node, "strides", rank, 1);
  window.dilations = window_list(node, "dilations", rank, 1);
  if (node.text("auto_pad") == "VALID") return window;
  window.padding = node.choice<Padding>("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER"});
  if (window.padding == Padding::kExplicit) {
    const Shape pads = window_list(node, "pads", 2 * rank, 0);
    window.pads_begin = pads.slice(0, rank);
    window.pads_end = pads.slice(rank, 2 * rank);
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

Var lp_pool(const Call& node) {
  op::Pool pool = pool_of(node, op::Pool::Kind::kAverage);
  Window& window = pool.window;
  // The sum comes from the average, so every window must count all its taps: the cells that
  // rounding up adds are spelt out as padding.
  for (int axis = 0; axis < window.rank() && pool.rounding != op::Pool::Rounding::kFloor; ++axis) {
    window.pads_end[axis] =
        std::min(window.pads_end[axis] + window.strides[axis] - 1, window.extent(axis) - 1);
  }
  pool.rounding = op::Pool::Rounding::kFloor;
  pool.count_padding = true;
  const double p = node.number("p", 2);
  const Var mean = node.add(pool, {apply(Fn::kPow, apply(Fn::kAbs, node[0]), p)});
  return apply(Fn::kPow, mean * static_cast<double>(window.kernel.elements()), 1 / p);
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
  const Window window = pool_window(node);
  const Var x = node[0];
  const Var sizes = (dims(x, 2) - 1) * list(window.strides) + list(window.kernel) -
                    list(window.pads_begin) - list(window.pads_end);
  const Var shape = concat({dims(x, 0, 2), sizes}, 0);
  const Var zeros = flatten(filled(builder, shape, 0, x.dtype()));
  const Var y = reshape(node.add(op::Scatter{}, {zeros, flatten(node[1]), flatten(x)}), shape);
  if (!node.optional(2)) return y;
  return node.add(op::Pad{}, {y, concat({shape * 0, node[2] - shape}, 0)});
}

/// Each column is added where its block lies in the padded image, and the padding is cut off.
Var columns_to_image(const Call& node) {
  Builder& builder = node.builder();
  const Var x = node[0];
  const int64_t rank = node[1].size(0);
  if (rank == kFree) unsupported("the image's rank must be known when the model is loaded");
  const Window window = window_of(node, Shape::filled(rank, 1));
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
      op::Scatter{op::Indexing::kSlices, 2, op::Scatter::Combine::kAdd},
      {merge_axes(zeros, 2, -1), positions, reshape(x, concat({planes, shape_of(positions)}, 0))});
  return slice(reshape(sums, shape_of(zeros)), begin, padded - end, axes_from(zeros, 2));
}

Resize::Mode interpolation(const Call& node, std::string_view fallback) {
  std::string_view mode = node.text("mode", fallback);
  if (mode.starts_with("bi")) mode.remove_prefix(2);
  if (mode == "nearest") return Resize::Mode::kNearest;
  if (mode == "linear") return Resize::Mode::kLinear;
  if (mode == "cubic") return Resize::Mode::kCubic;
  unsupported("mode '{}' is not supported", node.text("mode"));
}

/// Upsample, and Resize in opset 10. Nearest rounds down where it enlarges, and up where it
/// shrinks.
Var scale_image(const Call& node) {
  const std::vector<float> listed = node.numbers("scales");
  const Var scales = listed.empty()
                         ? node[1]
                         : node.builder().constant(Tensor::copy_of({std::ssize(listed)}, listed));
  Resize resize{.mode = interpolation(node, "nearest"),
                .transform = Resize::Transform::kAsymmetric,
                .nearest = Resize::Nearest::kFloor};
  const Tensor least = reduce(Kind::kMin, scales, Var(), false).constant();
  if (resize.mode != Resize::Mode::kNearest || (least && to_doubles(least)[0] >= 1)) {
    return node.add(resize, {node[0], Var(), scales});
  }
  const Var enlarged = node.add(resize, {node[0], Var(), maximum(scales, 1)});
  resize.nearest = Resize::Nearest::kCeil;
  return node.add(resize, {enlarged, Var(), minimum(scales, 1)});
}

Var resize(const Call& node) {
  if (node.opset() < 11) return scale_image(node);
  const Resize resize{
      .mode = interpolation(node, "nearest"),
      .transform = node.choice<Resize::Transform>(
          "coordinate_transformation_mode",
          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
           "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
      .nearest = node.choice<Resize::Nearest>(
          "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      .aspect = node.choice<Resize::Aspect>("keep_aspect_ratio_policy",
                                            {"stretch", "not_larger", "not_smaller"}),
      .axes = Shape(node.integers("axes")),
      .cubic_a = node.number("cubic_coeff_a", -0.75F),
      .extrapolation = node.number("extrapolation_value", 0),
      .exclude_outside = node.flag("exclude_outside"),
      .antialias = node.flag("antialias")};
  // Opset 11 has no way to leave these out but an empty tensor.
  const auto given = [&](size_t slot) {
    const Var input = node.optional(slot);
    return input && input.ranked() && input.type().shape.elements() == 0 ? Var() : input;
  };
  Var sizes = given(3);
  // Which corners align, where size times scale is not whole? Those of the real output, for PyTorch
  // and ONNX Runtime. Opset 19 brought in a fractional output width, and its cases align with that.
  if (!sizes && resize.transform == Resize::Transform::kAlignCorners &&
      (node.opset() < 19 || node.producer() == "pytorch")) {
    Var input = shape_of(node[0]);
    if (resize.axes.rank() > 0) input = take(input, Integers(resize.axes).in(node.builder()), 0);
    sizes = cast(cast(input, node[2].dtype()) * node[2], DType::kInt64);
  }
  const bool crops = resize.transform == Resize::Transform::kCropAndResize;
  return node.add(resize, {node[0], sizes, sizes ? Var() : given(2), crops ? given(1) : Var()});
}

Var grid_sample(const Call& node) {
  const op::GridSample sample{.mode = interpolation(node, "linear"),
                              .padding = node.choice<op::GridSample::Padding>(
                                  "padding_mode", {"zeros", "border", "reflection"}),
                              .align_corners = node.flag("align_corners")};
  return node.add(sample, {node[0], cast(node[1], node[0].dtype())});
}

Var roi_align(const Call& node) {
  // Opset 16 brought the attribute, with a default that differs from the earlier behaviour.
  const bool shifted =
      node.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0;
  const op::RoiAlign align{.kind = node.choice<bool>("mode", {"avg", "max"})
                                       ? op::Pool::Kind::kMax
                                       : op::Pool::Kind::kAverage,
                           .height = node.integer("output_height", 1),
                           .width = node.integer("output_width", 1),
                           .samples = std::max<int64_t>(node.integer("sampling_ratio", 0), 0),
                           .scale = node.number("spatial_scale", 1),
                           .half_pixel = node.opset() >= 16 && shifted};
  return node.add(align, {node[0], node[1], node[2]});
}

Var non_max_suppression(const Call& node) {
  // ONNX's default is to select no box at all.
  const Var most = node.optional(2) ? node[2] : node.builder().integers({0});
  const Var overlap = node.optional(3) ? node[3] : node.builder().scalar(0);
  return node.add(op::Nms{.center_boxes = node.flag("center_point_box")},
                  {node[0], node[1], most, overlap, node.optional(4)});
}

constexpr Lowering kImage[] = {
    {"AffineGrid", [](const Call& n) { return affine_grid(n[0], n[1], n.flag("align_corners")); }},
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
    {"GridSample", grid_sample},
    {"LpPool", lp_pool},
    {"MaxPool", [](const Call& n) { return max_pool(n, n[0]); }},
    {"MaxUnpool", max_unpool},
    {"NonMaxSuppression", non_max_suppression},
    {"Resize", resize},
    {"RoiAlign", roi_align},
    {"Upsample", scale_image},
};

}  // namespace

Var convolve(const Call& node, Var x, Var weights, Var bias) {
  return node.add(conv_of(node, weights), {x, weights, bias});
}

Vars max_pool(const Call& node, Var x) {
  op::Pool pool = pool_of(node, op::Pool::Kind::kMax);
  pool.indices = node.wants(1);
  Vars results = node.builder().add_multi(pool, {&x, 1});
  if (pool.indices && node.flag("storage_order")) {
    results[1] = column_major(results[1], x, pool.window.rank());
  }
  return results;
}

Var average_pool(const Call& node, Var x) {
  op::Pool pool = pool_of(node, op::Pool::Kind::kAverage);
  pool.count_padding = node.flag("count_include_pad");
  return node.add(pool, {x});
}

Lowerings image_lowerings() { return kImage; }

}  // namespace skiff::onnx
