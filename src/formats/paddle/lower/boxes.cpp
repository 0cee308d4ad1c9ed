// The operators that lay out anchors and turn a network's offsets into boxes.
//
// A box is (x0, y0, x1, y1). The formulas work on (x, y) pairs along the last axis.
#include <algorithm>
#include <cmath>

#include "formats/paddle/lower/boxes.h"

namespace skiff::paddle {
namespace {

Var as_real(Var x) { return cast(x, DType::kFloat32); }

/// (width, height) of an image [N,C,H,W].
Var extent_of(Var image) { return as_real(concat({dim(image, 3), dim(image, 2)}, 0)); }

/// [H,W,2]: the column and the row of each cell of an image.
Var cells_of(Var image) {
  const Var rows = unsqueeze(iota(dim(image, 2)), {1});
  return as_real(stack(broadcast_all({iota(dim(image, 3)), rows}), -1));
}

Var pairs_of(Builder& builder, const Floats& values) {
  return reshape(constant_list(builder, values), {-1, 2});
}

/// Sets the outputs of an operator that gives every cell the same boxes.
Var set_anchors(const Call& c, Var boxes) {
  const DType dtype = c.input("Input").dtype();
  require(c.given("variances"), "the attribute variances is missing");
  const Var variances = constant_list(c.builder(), c.floats("variances"), dtype);
  c.set("Variances", expand(variances, shape_of(boxes)));
  return cast(boxes, dtype);
}

/// Refuses lists whose product of lengths would exhaust memory.
void limit_anchors(size_t sizes, size_t ratios) {
  constexpr size_t kMaxAnchors = 1024;
  require(sizes * std::max<size_t>(ratios, 1) <= kMaxAnchors && ratios <= kMaxAnchors,
          "it asks for more than {} boxes in a cell", kMaxAnchors);
}

Floats prior_ratios(const Call& c) {
  const bool flip = c.flag("flip", true);
  Floats ratios{1};
  for (const double ratio : c.floats("aspect_ratios")) {
    const auto is_close = [&](double known) { return std::abs(known - ratio) < 1e-6; };
    if (std::any_of(ratios.begin(), ratios.end(), is_close)) continue;
    ratios.push_back(ratio);
    if (flip) ratios.push_back(1 / ratio);
  }
  return ratios;
}

/// The width and the height of each of a cell's boxes.
Floats prior_sizes(const Call& c) {
  const Floats smallest = c.floats("min_sizes");
  const Floats largest = c.floats("max_sizes");
  require(largest.empty() || largest.size() == smallest.size(),
          "min_sizes and max_sizes differ in length");
  limit_anchors(smallest.size(), c.floats("aspect_ratios").size());
  const Floats ratios = prior_ratios(c);
  const bool square_second = c.flag("min_max_aspect_ratios_order");
  Floats sizes;
  for (size_t i = 0; i < smallest.size(); ++i) {
    const auto second = std::ssize(sizes) + 2;
    for (const double ratio : ratios)
      sizes.insert(sizes.end(), {smallest[i] * std::sqrt(ratio), smallest[i] / std::sqrt(ratio)});
    if (largest.empty()) continue;
    const auto place = square_second ? sizes.begin() + second : sizes.end();
    sizes.insert(place, 2, std::sqrt(smallest[i] * largest[i]));
  }
  return sizes;
}

Var prior_box(const Call& c) {
  const Var features = c.input("Input");
  const Var image = extent_of(c.input("Image"));
  const Floats steps{c.number("step_w", 0), c.number("step_h", 0)};
  const Var step = steps[0] == 0 || steps[1] == 0 ? image / extent_of(features)
                                                  : constant_list(c.builder(), steps);
  const Var centers = unsqueeze((cells_of(features) + c.number("offset", 0.5)) * step, {2});
  const Var half = pairs_of(c.builder(), prior_sizes(c)) / 2;
  const Var boxes = concat({(centers - half) / image, (centers + half) / image}, -1);
  return set_anchors(c, c.flag("clip", true) ? clamp(boxes, 0, 1) : boxes);
}

Var anchor_generator(const Call& c) {
  const Floats stride = c.floats("stride", {16, 16});
  const Floats sides = c.floats("anchor_sizes");
  const Floats ratios = c.floats("aspect_ratios");
  require(stride.size() == 2, "expected two strides, found {}", stride.size());
  limit_anchors(sides.size(), ratios.size());
  Floats sizes;
  for (const double ratio : ratios) {
    const double width = std::round(std::sqrt(stride[0] * stride[1] / ratio));
    for (const double side : sides)
      sizes.insert(sizes.end(),
                   {side / stride[0] * width, side / stride[1] * std::round(width * ratio)});
  }
  const Var step = constant_list(c.builder(), stride);
  const Var centers =
      unsqueeze(cells_of(c.input("Input")) * step + (step - 1) * c.number("offset", 0.5), {2});
  const Var half = (pairs_of(c.builder(), sizes) - 1) / 2;
  return set_anchors(c, concat({centers - half, centers + half}, -1));
}

Var box_coder(const Call& c) {
  const double pixel = c.flag("box_normalized", true) ? 0 : 1;
  const Var targets = c.input("TargetBox");
  const bool encodes =
      c.choice("code_type", "encode_center_size decode_center_size") == "encode_center_size";
  const int64_t axis = c.integer("axis", 0);
  require(axis == 0 || axis == 1, "its axis should be 0 or 1, found {}", axis);
  // Decoding on axis 1 pairs the priors with the targets' first axis, and not their second.
  const auto aligned = [&](Var priors) {
    return !encodes && axis == 1 ? unsqueeze(priors, {1}) : priors;
  };
  const Var priors = aligned(c.input("PriorBox"));
  Var variances = c.builder().scalar(1, targets.dtype());
  if (c.given("variance"))
    variances = constant_list(c.builder(), c.floats("variance"), targets.dtype());
  if (c.has("PriorBoxVar")) variances = aligned(c.input("PriorBoxVar"));
  if (!encodes) return decode_boxes(priors, targets * variances, pixel, INFINITY);

  const Var boxes = unsqueeze(targets, {1});
  const Var size = size_of_box(priors, pixel);
  const Var shift =
      ((low_corner(boxes) + high_corner(boxes)) / 2 - low_corner(priors) - size / 2) / size;
  return concat({shift, apply(Fn::kLog, magnitude(size_of_box(boxes, pixel) / size))}, -1) /
         variances;
}

Var yolo_box(const Call& c) {
  Builder& b = c.builder();
  const Var x = c.x();
  const Var anchors = cast(pairs_of(b, c.floats("anchors")), x.dtype());
  const int64_t count = anchors.size(0);
  const int64_t skipped = c.flag("iou_aware") ? count : 0;
  const Var fields = b.integers({c.integer("class_num", 1)}) + 5;
  // [N, anchors, H, W, fields]
  const Var heads = move_axis(reshape(slice(x, {skipped}, {kEnd}, {1}),
                                      concat({dim(x, 0), dim(anchors, 0), fields, dims(x, 2)}, 0)),
                              2, 4);
  const auto field = [&](int64_t first, int64_t end) { return slice(heads, {first}, {end}, {4}); };

  Var confidence = sigmoid(field(4, 5));
  const double factor = c.number("iou_aware_factor", 0.5);
  if (skipped > 0) {
    const Var overlap = sigmoid(unsqueeze(slice(x, {0}, {skipped}, {1}), {4}));
    confidence = apply(Fn::kPow, confidence, 1 - factor) * apply(Fn::kPow, overlap, factor);
  }
  const Var dropped = less(confidence, c.number("conf_thresh", 0.01));
  c.set("Scores", merge_axes(select(dropped, 0, confidence * sigmoid(field(5, kEnd))), 1, 3));

  const Var image =
      reshape(cast(take(c.input("ImgSize"), b.integers({1, 0}), 1), x.dtype()), {-1, 1, 1, 1, 2});
  const Var cell = image / cast(extent_of(x), x.dtype());
  const double spread = c.number("scale_x_y", 1);
  const Var centers =
      (cast(cells_of(x), x.dtype()) + sigmoid(field(0, 2)) * spread - (spread - 1) / 2) * cell;
  const Var half = exponential(field(2, 4)) * unsqueeze(anchors, {1, 2}) * cell /
                   (2 * c.number("downsample_ratio", 32));
  Vars corners{centers - half, centers + half};
  if (c.flag("clip_bbox", true)) corners = {maximum(corners[0], 0), minimum(corners[1], image - 1)};
  return merge_axes(select(dropped, 0, concat(corners, -1)), 1, 3);
}

Var roi_align(const Call& c) {
  Builder& b = c.builder();
  const Var boxes = c.input("ROIs");
  // Without counts the boxes all belong to one image, and the squeeze refuses a larger batch.
  const Var x = c.has("RoisNum") ? c.x() : unsqueeze(squeeze(c.x(), {0}), {0});
  const op::RoiAlign align{.height = c.integer("pooled_height", 1),
                           .width = c.integer("pooled_width", 1),
                           .samples = std::max<int64_t>(c.integer("sampling_ratio", -1), 0),
                           .scale = static_cast<float>(c.number("spatial_scale", 1)),
                           .half_pixel = c.flag("aligned")};
  return b.add(align, {x, boxes, owners(boxes_per_image(c, boxes), dim(boxes, 0))});
}

constexpr OperatorImporter kBoxes[] = {
    {"anchor_generator", anchor_generator, "Anchors"},
    {"box_coder", box_coder, "OutputBox"},
    {"prior_box", prior_box, "Boxes"},
    {"roi_align", roi_align},
    {"yolo_box", yolo_box, "Boxes"},
};

}  // namespace

Var decode_boxes(Var priors, Var offsets, double pixel, double max_growth) {
  const Var size = size_of_box(priors, pixel);
  const Var centers = low_corner(offsets) * size + low_corner(priors) + size / 2;
  const Var half = exponential(minimum(high_corner(offsets), max_growth)) * size / 2;
  return concat({centers - half, centers + half - pixel}, -1);
}

OperatorImporters box_importers() { return kBoxes; }

}  // namespace skiff::paddle
