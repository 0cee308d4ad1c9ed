// The tail of SSD and EfficientDet: it decodes boxes from their anchors, and suppresses them.
#include <cmath>
#include "formats/tflite/custom_options.h"
#include "formats/tflite/lower/families.h"

namespace skiff::tflite {
namespace {

/// Rows of detections, and how many boxes they hold.
struct Detections {
  Var boxes;
  Var classes;
  Var scores;
  Var count;
};

/// Both are (y, x, height, width). Gives [n,4] as (top, left, bottom, right).
Var decode_boxes(Var codes, Var anchors, const CustomOptions& options) {
  std::vector<float> scales;
  for (const char* key : {"y_scale", "x_scale", "h_scale", "w_scale"})
    scales.push_back(static_cast<float>(options.number(key)));
  const Var scaled =
      part_of(codes, 1, 0, 4) / codes.builder().constant(Tensor::copy_of({4}, scales));
  const Var sizes = part_of(anchors, 1, 2, 4);
  const Var centers = part_of(scaled, 1, 0, 2) * sizes + part_of(anchors, 1, 0, 2);
  const Var halves = apply(Fn::kExp, part_of(scaled, 1, 2, 4)) * sizes * 0.5;
  return concat({centers - halves, centers + halves}, 1);
}

/// scores [classes,n] -> rows of (image, class, box), and their scores.
Vars suppress_classes(Var boxes, Var scores, int64_t per_class, const CustomOptions& options) {
  Builder& builder = boxes.builder();
  // A score that equals the threshold counts.
  const double least = static_cast<float>(options.number("nms_score_threshold"));
  const op::Nms nms{.max_per_image = options.count("max_detections")};
  return builder.add_multi(
      nms, Vars{unsqueeze(boxes, {0}), unsqueeze(scores, {0}), builder.integers({per_class}),
                builder.scalar(options.number("nms_iou_threshold")),
                builder.scalar(least - std::abs(least) * 1e-12 - 1e-100, DType::kFloat64)});
}

Detections detect_each_class(Var boxes, Var scores, const CustomOptions& options) {
  const Vars kept = suppress_classes(boxes, transpose(scores, {1, 0}),
                                     options.count("detections_per_class", 100), options);
  const Var count = dim(kept[1], 0);
  const Vars best = boxes.builder().add_multi(op::TopK{}, Vars{kept[1], count});
  const Var rows = take(kept[0], best[1], 0);
  return {take(boxes, flatten(part_of(rows, 1, 2)), 0), flatten(part_of(rows, 1, 1)), best[0],
          count};
}

/// A box competes with its best score, and then has a row for each of its best classes.
Detections detect_best_classes(Var boxes, Var scores, const CustomOptions& options) {
  Builder& builder = boxes.builder();
  const Var best = reduce(op::Reduce::Kind::kMax, scores, {1}, false);
  const Var kept =
      flatten(part_of(suppress_classes(boxes, unsqueeze(best, {0}), INT32_MAX, options)[0], 1, 2));
  const int64_t rows = options.count("max_classes_per_detection");
  const int64_t classes = std::min(rows, options.count("num_classes"));
  const Vars top =
      builder.add_multi(op::TopK{}, Vars{take(scores, kept, 0), builder.integers({classes})});
  const auto spread = [&](Var x) {
    return merge_axes(builder.add(op::Pad{}, {x, builder.integers({0, rows - classes}), Var(),
                                              builder.integers({1})}),
                      0, 1);
  };
  return {spread(expand(unsqueeze(take(boxes, kept, 0), {1}), {1, classes, 4})), spread(top[1]),
          spread(top[0]), dim(kept, 0)};
}

/// The operands are codes [1,n,4], scores [1,n,classes] whose first may be the background, and
/// anchors.
Items post_process(const Call& call) {
  const CustomOptions options(call.op.custom_options);
  const Var boxes = decode_boxes(squeeze(call[0], {0}), call.plain(2), options);
  const Var scores = part_of(squeeze(call[1], {0}), 1, -options.count("num_classes"), kEnd);
  const Detections found = options.number("use_regular_nms", 0) != 0
                               ? detect_each_class(boxes, scores, options)
                               : detect_best_classes(boxes, scores, options);
  const int64_t rows = options.count("max_detections") * options.count("max_classes_per_detection");
  const auto output = [&](Var x, const Shape& shape) {
    return Item{
        reshape(fit_rows(cast(x, DType::kFloat32), call.builder().integers({rows})), shape)};
  };
  return {output(found.boxes, {1, rows, 4}),
          output(found.classes, {1, rows}),
          output(found.scores, {1, rows}),
          {cast(found.count, DType::kFloat32)}};
}

constexpr OperatorImporter kDetectionImporters[] = {
    {"TFLite_Detection_PostProcess", post_process},
};

}  // namespace

OperatorImporters detection_importers() { return kDetectionImporters; }

}  // namespace skiff::tflite
