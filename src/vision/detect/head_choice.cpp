#include "vision/detect/head_choice.h"

#include "skiff/model_analysis.h"
#include "vision/config/model_config.h"
#include "vision/detect/tflite_heads.h"
#include "vision/scores.h"

namespace skiff::vision {
namespace {

using HeadNames = std::vector<std::string>;

/// The declared shapes of the float outputs, provided that they all have this rank.
std::vector<Shape> float_shapes(const Model& model, int rank) {
  std::vector<Shape> shapes;
  for (const TensorInfo& output : model.outputs()) {
    if (!is_float(output.dtype)) continue;
    if (!output.shape || output.shape->rank() != rank) return {};
    shapes.push_back(*output.shape);
  }
  return shapes;
}

std::optional<size_t> find_output(const Model& model, std::string_view names) {
  for (size_t i = 0; i < model.outputs().size(); ++i) {
    if (is_among(lower_case(model.outputs()[i].name), names)) return i;
  }
  return std::nullopt;
}

/// By their names, or as the only table with rows of four, or the only one that is no softmax.
std::optional<HeadHints::Pair> find_boxes_and_scores(const Model& model) {
  const auto boxes = find_output(model, "pred_boxes boxes bboxes");
  const auto scores = find_output(model, "logits pred_logits scores confidences");
  if (boxes && scores) return HeadHints::Pair{*boxes, *scores};
  const std::vector<Shape> shapes = float_shapes(model, 3);
  if (model.outputs().size() != 2 || shapes.size() != 2) return std::nullopt;
  const auto may_be_boxes = [&](size_t i) {
    return shapes[i][2] == 4 && (shapes[1 - i][2] != 4 || !output_range(model, i).is_softmax);
  };
  if (may_be_boxes(0) == may_be_boxes(1)) return std::nullopt;
  return may_be_boxes(0) ? HeadHints::Pair{0, 1} : HeadHints::Pair{1, 0};
}

/// DETR's logits have a class for "no object" that its names lack. Its sigmoid kin have none.
HeadNames detr_heads(const Shape& logits, HeadHints& hints) {
  const int64_t columns = logits.rank() == 3 ? logits[2] : kFree;
  if (columns == 1 || columns == hints.classes) return {"detr-sigmoid"};
  hints.is_unconfirmed = hints.classes == 0 || columns != hints.classes + 1;
  return {"detr"};
}

HeadNames heads_of_pair(const Model& model, const HeadHints::Pair& pair, HeadHints& hints) {
  const TensorInfo& boxes = model.outputs()[pair.boxes];
  const TensorInfo& scores = model.outputs()[pair.scores];
  const Shape shape = scores.shape.value_or(Shape());
  if (boxes.name == "pred_boxes" && scores.name.ends_with("logits"))
    return detr_heads(shape, hints);
  if (model.outputs().size() != 2 || float_shapes(model, 3).size() != 2) return {};
  const int64_t count = boxes.shape.value_or(Shape::filled(3, kFree))[1];
  HeadNames found;
  if (shape[1] == count) {
    // SSD's scores are a softmax, and its corners are unbounded. DETR's boxes are a sigmoid.
    const OutputRange range = output_range(model, pair.scores);
    const bool is_named = boxes.name == "boxes" && !scores.name.ends_with("logits") &&
                          find_output(model, "scores confidences").has_value();
    const bool is_ssd = (range.is_softmax || (is_named && !range.is_unit())) &&
                        !output_range(model, pair.boxes).is_unit();
    if (!is_ssd) return {"ssd", "detr", "detr-sigmoid", "boxes"};
    found.emplace_back("ssd");
  }
  if (shape[2] == count) found.emplace_back("boxes");
  return found;
}

HeadNames heads_of_table(const Model& model, const Shape& shape, const HeadHints& hints) {
  const PictureInput input = find_picture_input(model);
  const auto has_pyramid = [&](int axis, int anchors) {
    return shape[3 - axis] >= 5 && is_pyramid(shape[axis], input.fixed_size(), anchors);
  };
  HeadNames found;
  if (has_pyramid(1, 3)) found.emplace_back("yolov5");
  if (has_pyramid(2, 1) || (shape[1] >= 5 && shape[2] == kFree)) found.emplace_back("yolov8");
  if (shape[1] == 300 && shape[2] == 6) found.emplace_back("yolov10");
  if (shape[1] == kFree && shape[2] >= 5) {  // only the names' count tells what a row holds
    if (hints.classes > 0 && shape[2] == hints.classes + 5) return {"yolov5"};
    return {"yolov5", "yolov8", "yolov10", "rtdetr"};
  }
  return found;
}

/// An export from before the metadata named its head, or one with plain YOLO's.
HeadNames ultralytics_heads(const Model& model, const HeadHints& hints) {
  const Shape shape = model.outputs()[0].shape.value_or(Shape());
  if (shape.rank() != 3) return {"yolov8"};
  const Size size = find_picture_input(model).fixed_size();
  if (is_pyramid(shape[1], size, 3) && shape[2] == hints.classes + 5) return {"yolov5"};
  if (is_pyramid(shape[1], size, 1) || is_pyramid(shape[2], size, 1)) return {"yolov8"};
  if (shape[2] == 6 || (shape[1] == 300 && hints.extra != Extra::kNone)) return {"yolov10"};
  if (shape[1] == 300 && shape[2] == hints.classes + 4) return {"rtdetr"};
  return {"yolov8"};
}

bool is_fastestdet(const Model& model) {
  constexpr int kStride = 16;
  const std::vector<Shape> maps = float_shapes(model, 4);
  const Size input = find_picture_input(model).fixed_size();
  return model.outputs().size() == 1 && maps.size() == 1 && maps[0][1] > 5 &&
         maps[0][2] * kStride == input.height && maps[0][3] * kStride == input.width;
}

/// Without metadata, only masks show: by a map of prototypes after the table.
Extra find_extra(const Model& model, const ModelFacts& facts) {
  if (facts.ultralytics_task == "pose") return Extra::kKeypoints;
  if (facts.ultralytics_task == "obb") return Extra::kAngle;
  const auto has_rank = [&](size_t output, int rank) {
    const TensorInfo& info = model.outputs()[output];
    return is_float(info.dtype) && info.shape && info.shape->rank() == rank;
  };
  const bool has_prototypes = model.outputs().size() == 2 && has_rank(0, 3) && has_rank(1, 4);
  return has_prototypes || facts.ultralytics_task == "segment" ? Extra::kMaskWeights : Extra::kNone;
}

HeadNames fitting_heads(const Model& model, const ModelFacts& facts, HeadHints& hints) {
  if (hints.tflite) return {hints.tflite->outputs.empty() ? "mediapipe" : "tflite"};
  if (facts.ultralytics_task && facts.task == "detect") return ultralytics_heads(model, hints);
  if (hints.extra == Extra::kMaskWeights) {
    return heads_of_table(model, model.outputs()[0].shape.value_or(Shape()), hints);
  }
  if (find_output(model, "kps_8") && find_output(model, "obj_8")) return {"yunet"};
  if (is_fastestdet(model)) return {"fastestdet"};
  if (hints.pair) return heads_of_pair(model, *hints.pair, hints);
  if (const std::vector<Shape> rows = float_shapes(model, 2); rows.size() == 1 && rows[0][1] == 6) {
    return {model.inputs().size() > 1 ? "nms" : "nms-fractions"};
  }
  const std::vector<Shape> tables = float_shapes(model, 3);
  if (tables.size() == 1) return heads_of_table(model, tables[0], hints);
  if (tables.size() >= 4 && tables.size() % 2 == 0) return {"picodet"};
  return {};
}

HeadNames head_names() {
  HeadNames names;
  for (const DetectionHead& head : heads()) names.emplace_back(head.name);
  return names;
}

}  // namespace

HeadChoice choose_head(const Model& model, const Settings& given) {
  // The head decides the default preset, so the settings are gathered once without it.
  LayeredConfig config = load_config(model, {.preset = "plain"}, given);
  HeadChoice choice;
  HeadHints& hints = choice.hints;
  hints.pair = find_boxes_and_scores(model);
  hints.has_logits = !hints.pair || !output_range(model, hints.pair->scores).is_probability();
  hints.classes = config.facts.classes;
  hints.extra = find_extra(model, config.facts);
  hints.keypoint_size = config.facts.keypoint_size;
  hints.tflite = find_tflite_head(model);
  hints.masks_padding = std::ranges::any_of(model.inputs(), is_pixel_mask);
  if (!config.has("head")) {
    const HeadNames found = fitting_heads(model, config.facts, hints);
    if (found.size() != 1) return {.rivals = found};
    config.set_source("the model's outputs");
    config.set("head", found[0]);
  }
  choice.head = &heads()[config.index_among("head", head_names())];
  if (choice.head->name == "yunet") {
    hints.extra = Extra::kKeypoints;
    hints.keypoint_size = 2;
  } else if (!choice.head->name.starts_with("yolo")) {
    hints.extra = Extra::kNone;
  }
  choice.setting = config.used().back();
  choice.preset = config.facts.is_rt_detr ? "rtdetr" : choice.head->preset;
  return choice;
}

std::string ask_for_head(const Model& model, const HeadChoice& choice) {
  const bool is_unknown = choice.rivals.empty();
  return skiff::format("the outputs ({}) {}; set head to one of {}", describe_outputs(model),
                       is_unknown
                           ? "are not those of a detector that Skiff knows"
                           : "fit several kinds of detector, and no name or metadata tells which",
                       join(is_unknown ? head_names() : choice.rivals, ", "));
}

}  // namespace skiff::vision
