// Operators that read an image between its pixels, and the choice among a detector's boxes.
#include <algorithm>

#include "base/convert.h"
#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "builder/compositions.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

using Resize = op::Resize;

Resize::Mode interpolation(const Call& node, std::string_view fallback) {
  std::string_view mode = node.text("mode", fallback);
  if (mode == "bilinear" || mode == "bicubic") mode.remove_prefix(2);
  if (mode == "nearest") return Resize::Mode::kNearest;
  if (mode == "linear") return Resize::Mode::kLinear;
  if (mode == "cubic") return Resize::Mode::kCubic;
  unsupported("mode '{}' is not supported", node.text("mode"));
}

/// Upsample, and Resize in opset 10. Nearest rounds down where it enlarges, and up where it
/// shrinks.
Var scale_image(const Call& node) {
  std::vector<float> listed = node.numbers("scales");
  if (listed.empty() && node.has("height_scale") && node.has("width_scale")) {
    listed = {1, 1, node.number("height_scale", 1), node.number("width_scale", 1)};
  }
  const Var scales = listed.empty()
                         ? node[1]
                         : node.builder().constant(Tensor::copy_of({std::ssize(listed)}, listed));
  Resize resize{.mode = interpolation(node, "nearest"),
                .transform = Resize::Transform::kAsymmetric,
                .nearest = Resize::Nearest::kFloor};
  const Tensor least = reduce(op::Reduce::Kind::kMin, scales, Var(), false).constant();
  if (resize.mode != Resize::Mode::kNearest || (least && to_doubles(least)[0] >= 1)) {
    return node.add(resize, {node[0], Var(), scales});
  }
  const Var enlarged = node.add(resize, {node[0], Var(), maximum(scales, 1)});
  resize.nearest = Resize::Nearest::kCeil;
  return node.add(resize, {enlarged, Var(), minimum(scales, 1)});
}

Var resize(const Call& node) {
  if (node.opset() < 11) return scale_image(node);
  Resize resize{.mode = interpolation(node, "nearest"),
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
  const Var scales = given(2);
  require(!sizes || !scales || !scales.type().is_fixed(), "it has both sizes and scales");
  if (!sizes) resize.aspect = Resize::Aspect::kStretch;  // the policy applies only to sizes
  // Where size times scale is not whole, the corners that align are those of the real output.
  if (!sizes && resize.transform == Resize::Transform::kAlignCorners) {
    Var input = shape_of(node[0]);
    if (resize.axes.rank() > 0) input = take(input, Integers(resize.axes).in(node.builder()), 0);
    sizes = cast(cast(input, node[2].dtype()) * node[2], DType::kInt64);
  }
  const bool crops = resize.transform == Resize::Transform::kCropAndResize;
  if (!crops) node.ignore_input(1);
  return node.add(resize, {node[0], sizes, sizes ? Var() : scales, crops ? given(1) : Var()});
}

Var grid_sample(const Call& node) {
  const op::GridSample sample{.mode = interpolation(node, "linear"),
                              .padding = node.choice<op::GridSample::Padding>(
                                  "padding_mode", {"zeros", "border", "reflection"}),
                              .align_corners = node.flag("align_corners")};
  // Half precision would move a point of the grid by a good part of a pixel.
  const DType dtype = node[0].dtype();
  const bool is_half = dtype == DType::kFloat16 || dtype == DType::kBFloat16;
  return node.add(sample, {node[0], cast(node[1], is_half ? DType::kFloat32 : dtype)});
}

Var roi_align(const Call& node) {
  // Opset 16 brought the attribute, with a default that differs from the earlier behaviour.
  const std::string_view transform = "coordinate_transformation_mode";
  const bool shifted = node.has(transform)
                           ? node.choice<bool>(transform, {"output_half_pixel", "half_pixel"})
                           : node.opset() >= 16;
  const op::RoiAlign align{.kind = node.choice<bool>("mode", {"avg", "max"})
                                       ? op::Pool::Kind::kMax
                                       : op::Pool::Kind::kAverage,
                           .height = node.integer("output_height", 1),
                           .width = node.integer("output_width", 1),
                           .samples = std::max<int64_t>(node.integer("sampling_ratio", 0), 0),
                           .scale = node.number("spatial_scale", 1),
                           .half_pixel = shifted};
  return node.add(align, {node[0], node[1], node[2]});
}

Var non_max_suppression(const Call& node) {
  // ONNX's default is to select no box at all.
  const Var most = node.optional(2) ? node[2] : node.builder().integers({0});
  const Var overlap = node.optional(3) ? node[3] : node.builder().scalar(0);
  return node.add(op::Nms{.center_boxes = node.flag("center_point_box")},
                  {node[0], node[1], most, overlap, node.optional(4)});
}

constexpr OperatorImporter kSampling[] = {
    {"AffineGrid", [](const Call& n) { return affine_grid(n[0], n[1], n.flag("align_corners")); }},
    {"GridSample", grid_sample},
    {"NonMaxSuppression", non_max_suppression},
    {"Resize", resize},
    {"RoiAlign", roi_align},
    {"Upsample", scale_image},
    {"com.microsoft.GridSample", grid_sample},
};

}  // namespace

OperatorImporters sampling_importers() { return kSampling; }

}  // namespace skiff::onnx
