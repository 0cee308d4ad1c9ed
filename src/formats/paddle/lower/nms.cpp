// The operators that choose among boxes: non-maximum suppression and region proposals.
#include <cmath>
#include <tuple>

#include "formats/paddle/lower/boxes.h"

namespace skiff::paddle {
namespace {

Var as_int32(Var x) { return cast(x, DType::kInt32); }

Var gather_points(Var x, Var points) {
  return x.builder().add(op::Gather{op::Indexing::kPoints}, {x, points});
}

/// int32 [images]: how often each image's number occurs.
Var count_by_image(Var image, Var images) {
  return reduce(ReduceKind::kSum, as_int32(equal(unsqueeze(iota(images), {1}), image)), {1}, false);
}

/// The boxes that an Nms keeps.
struct Kept {
  Var image;
  Var label;
  Var box;
  Var score;

  Var of(Var boxes) const { return gather_points(boxes, stack({image, box}, 1)); }
};

Kept suppress(op::Nms nms, Var boxes, Var scores, double overlap, double min_score) {
  Builder& b = boxes.builder();
  nms.ordered_corners = true;
  const Vars kept =
      b.add_multi(nms, Vars{boxes, scores, Var(), b.scalar(overlap), b.scalar(min_score)});
  return {pick(kept[0], 0, 1), pick(kept[0], 1, 1), pick(kept[0], 2, 1), kept[1]};
}

op::Nms by_class(const Call& c) {
  return {.pixel_offset = c.flag("normalized", true) ? 0.0F : 1.0F,
          .eta = static_cast<float>(c.number("nms_eta", 1)),
          .background = c.integer("background_label", 0),
          .candidates = c.integer("nms_top_k", -1),
          .max_per_image = c.integer("keep_top_k", -1)};
}

/// A two-stage detector has a box for each region and class: boxes [M,C,4] and scores [M,C].
/// They become boxes [N,M*C,4] and scores [N,C,M*C], each box scoring only for its image and class.
std::pair<Var, Var> spread_regions(const Call& c, Var boxes, Var scores) {
  const Var counts = boxes_per_image(c, boxes);
  const Var images = reshape(iota(dim(counts, 0)), {-1, 1, 1, 1});
  const Var labels = iota(dim(scores, 1));
  const Var own = both(equal(images, unsqueeze(owners(counts, dim(boxes, 0)), {1})),
                       equal(unsqueeze(labels, {1, 2}), labels));
  const Var shape = concat({dim(counts, 0), c.builder().integers({1, 1})}, 0);
  return {expand(merge_axes(boxes, 0, 1), shape), merge_axes(select(own, scores, -INFINITY), 2, 3)};
}

/// Those of a two-stage detector are listed by region within a class, and not by score.
Kept in_order_of_boxes(const Kept& kept, Var scores) {
  const Var key = (kept.image * dim(scores, 1) + kept.label) * dim(scores, 2) + kept.box;
  const Var order = key.builder().add_multi(op::TopK{.largest = false}, Vars{key, dim(key, 0)})[1];
  return {kept.image, kept.label, take(kept.box, order, 0), take(kept.score, order, 0)};
}

/// Returns rows of (label, score, box).
Var detections(const Call& c, const op::Nms& nms, std::string_view count_slot) {
  Var boxes = c.input("BBoxes");
  Var scores = c.input("Scores");
  const bool by_region = scores.ranked() && scores.rank() == 2;
  if (by_region) std::tie(boxes, scores) = spread_regions(c, boxes, scores);
  c.overridden("RoisNum");  // by the first axis of scores that have one for images
  Kept kept =
      suppress(nms, boxes, scores, c.number("nms_threshold", 0.3), c.number("score_threshold", 0));
  if (by_region) kept = in_order_of_boxes(kept, scores);
  c.set("Index",
        unsqueeze(as_int32(by_region ? kept.box : kept.image * dim(boxes, 1) + kept.box), {1}));
  c.set(count_slot, count_by_image(kept.image, dim(boxes, 0)));
  return concat({stack({cast(kept.label, boxes.dtype()), kept.score}, 1), kept.of(boxes)}, 1);
}

Var multiclass_nms(const Call& c) { return detections(c, by_class(c), "NmsRoisNum"); }

/// The first version says "nothing" with a single -1.
Var first_multiclass_nms(const Call& c) {
  const Var rows = multiclass_nms(c);
  const Var none = as_int64(equal(dim(rows, 0), 0));
  const Var marker = filled(c.builder(), none, -1, rows.dtype());
  return reshape(concat({flatten(rows), marker}, 0),
                 concat({dim(rows, 0) + none, 6 - none * 5}, 0));
}

Var matrix_nms(const Call& c) {
  op::Nms nms = by_class(c);
  nms.decay = c.flag("use_gaussian") ? op::Nms::Decay::kGaussian : op::Nms::Decay::kLinear;
  nms.sigma = static_cast<float>(c.number("gaussian_sigma", 2));
  nms.post_threshold = static_cast<float>(c.number("post_threshold", 0));
  return detections(c, nms, "RoisNum");
}

/// The boxes come in order of merit.
Var plain_nms(const Call& c) {
  const Var boxes = c.input("Boxes");
  const Var scores = unsqueeze(cast(-iota(dim(boxes, 0)), boxes.dtype()), {0, 1});
  return suppress({}, unsqueeze(boxes, {0}), scores, c.number("iou_threshold", 1), -INFINITY).box;
}

/// Whether each box is large enough, and in whole pixels also has its centre inside the image.
Var is_proposable(const Call& c, Var boxes, Var image, double pixel) {
  const Var size = size_of_box(boxes, pixel);
  Var fits = less_equal(std::max(c.number("min_size", 0.1), 1.0), size);
  if (pixel > 0) fits = both(fits, less_equal(low_corner(boxes) + size / 2, image));
  return both(pick(fits, 0, -1), pick(fits, 1, -1));
}

Var generate_proposals(const Call& c) {
  Builder& b = c.builder();
  const double pixel = c.flag("pixel_offset", true) ? 1 : 0;
  const Var all_scores = merge_axes(move_axis(c.input("Scores"), 1, 3), 1, 3);
  const int64_t wanted = c.integer("pre_nms_topN", 6000);
  const Var count = minimum(dim(all_scores, 1), b.integers({wanted > 0 ? wanted : kEnd}));
  const Vars best = b.add_multi(op::TopK{}, Vars{all_scores, count});
  const auto chosen = [&](std::string_view slot) {
    return take(reshape(c.input(slot), {-1, 4}), best[1], 0);
  };
  const Var all_offsets = reshape(move_axis(c.input("BboxDeltas"), 1, 3),
                                  concat({shape_of(all_scores), b.integers({4})}, 0));
  const Var offsets =
      b.add(op::Gather{op::Indexing::kPoints, 1}, {all_offsets, unsqueeze(best[1], {2})});

  const double max_growth = std::log(1000.0 / 16);
  const Var image = unsqueeze(take(c.input("ImShape"), b.integers({1, 0}), 1), {1});
  Var boxes = decode_boxes(chosen("Anchors"), offsets * chosen("Variances"), pixel, max_growth);
  boxes = maximum(minimum(boxes, concat({image, image}, 2) - pixel), 0);
  const Var proposable = is_proposable(c, boxes, image, pixel);
  // An image with no proposal gets one box of zeros.
  const Var found = reduce(ReduceKind::kSum, as_int32(proposable), {1}, true);
  const Var stand_in = both(equal(found, 0), equal(iota(count), 0));
  boxes = select(unsqueeze(stand_in, {2}), 0, boxes);
  const Var scores = select(stand_in, 0, select(proposable, best[0], -INFINITY));

  const double overlap = c.number("nms_thresh", 0.5);
  const int64_t limit = c.integer("post_nms_topN", 1000);
  const op::Nms nms{.pixel_offset = static_cast<float>(pixel),
                    .eta = static_cast<float>(c.number("eta", 1)),
                    .max_per_image = overlap > 0 && limit > 0 ? limit : -1};
  const Kept kept =
      suppress(nms, boxes, unsqueeze(scores, {1}), overlap > 0 ? overlap : 1, -INFINITY);
  c.set("RpnRoiProbs", unsqueeze(kept.score, {1}));
  c.set("RpnRoisNum", count_by_image(kept.image, dim(boxes, 0)));
  return kept.of(boxes);
}

/// Sends each box to the level of a feature pyramid that suits its size.
Var distribute_proposals(const Call& c) {
  Builder& b = c.builder();
  const Var boxes = c.input("FpnRois");
  const Var counts = boxes_per_image(c, boxes);
  const Var image = owners(counts, dim(boxes, 0));
  const Var upright = less_equal(low_corner(boxes), high_corner(boxes));
  const Var size = select(upright, size_of_box(boxes, c.flag("pixel_offset", true) ? 1 : 0), 0);
  const Var side = square_root(reduce(ReduceKind::kProduct, size, {1}, false));
  const Var octave = apply(Fn::kLog, side / c.number("refer_scale", 224) + 1e-6) / std::log(2.0);
  const double lowest = c.number("min_level", 2);
  const Var level = clamp(apply(Fn::kFloor, octave + c.number("refer_level", 4)), lowest,
                          c.number("max_level", 5));

  Vars members;
  for (size_t i = 0; i < c.output_names("MultiFpnRois").size(); ++i) {
    members.push_back(
        flatten(b.add(op::NonZero{}, {equal(level, lowest + static_cast<double>(i))})));
    c.set("MultiFpnRois", VariableValue{take(boxes, members[i], 0)}, i);
    c.set("MultiLevelRoIsNum",
          VariableValue{count_by_image(take(image, members[i], 0), dim(counts, 0))}, i);
  }
  const Var positions = iota(dim(boxes, 0));
  return unsqueeze(as_int32(b.add(op::Scatter{}, {positions, concat(members, 0), positions})), {1});
}

constexpr OperatorImporter kSelection[] = {
    {"distribute_fpn_proposals", distribute_proposals, "RestoreIndex"},
    {"generate_proposals_v2", generate_proposals, "RpnRois"},
    {"matrix_nms", matrix_nms},
    {"multiclass_nms", first_multiclass_nms},
    {"multiclass_nms2", multiclass_nms},
    {"multiclass_nms3", multiclass_nms},
    {"nms", plain_nms, "KeepBoxesIdxs"},
};

}  // namespace

OperatorImporters selection_importers() { return kSelection; }

}  // namespace skiff::paddle
