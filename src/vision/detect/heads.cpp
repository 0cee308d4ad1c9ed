#include "vision/detect/heads.h"

#include <algorithm>

#include "vision/detect/decoding.h"
#include "vision/detect/grid_heads.h"
#include "vision/detect/tflite_heads.h"
#include "vision/scores.h"

namespace skiff::vision {
namespace {

/// These give the box in a row's first four columns.
auto corners_in(const MatrixView& rows) {
  return [=](int64_t i) { return Box{rows.at(i, 0), rows.at(i, 1), rows.at(i, 2), rows.at(i, 3)}; };
}
auto centre_and_size_in(const MatrixView& rows) {
  return [=](int64_t row) {
    const auto [x, y, width, height] = corners_in(rows)(row);
    return box_around(x, y, width, height);
  };
}

/// Objects that all lie within the first pixel or two are given in fractions.
Candidates checked_as_pixels(Candidates candidates) {
  const auto is_tiny = [](const Candidate& found) {
    return found.box.right < 2 && found.box.bottom < 2;
  };
  require(candidates.found.empty() || !std::ranges::all_of(candidates.found, is_tiny),
          "its boxes are fractions of the picture, so set head to another, such as 'rtdetr'");
  return candidates;
}

/// Rows that each hold one object, with its class in column `class_at` and its score in `score_at`.
/// Any columns past the sixth are extra.
template <class BoxOf>
Candidates collect_finished(const MatrixView& rows, int class_at, int score_at, float threshold,
                            const BoxOf& box_of) {
  require(rows.is_whole(class_at), "its classes are not whole numbers, so set head to another");
  Candidates candidates;
  for (int64_t row = 0; row < rows.rows; ++row) {
    const float index = rows.at(row, class_at);
    const float score = rows.at(row, score_at);
    if (index < 0 || index > 1e9F || score <= threshold) continue;
    candidates.found.push_back(
        {static_cast<int>(index), score, box_of(row), rows.from(6).values(row)});
  }
  return candidates;
}

Candidates decode_nms(const DecodeArgs& args) {
  const auto output = std::ranges::find_if(
      args.outputs, [](const Tensor& tensor) { return is_float(tensor.dtype()); });
  require(output != args.outputs.end(), "expected an output of floats");
  if (output->elements() <= 1) return {};  // old Paddle says "nothing" with a single -1
  const MatrixView rows = MatrixView::of(*output);
  require(rows.columns == 6, "expected rows of 6 numbers, found {}", output->shape());
  return collect_finished(rows, 0, 1, args.threshold, corners_in(rows.from(2)));
}

Candidates decode_nms_fractions(const DecodeArgs& args) {
  return in_pixels(decode_nms(args), args);
}

Candidates decode_yolov10(const DecodeArgs& args) {
  const MatrixView rows = MatrixView::of(args.outputs[0]);
  const bool has_extra = args.hints.extra != Extra::kNone;
  require(has_extra ? rows.columns > 6 : rows.columns == 6,
          "expected rows of {}6 numbers, found {}", has_extra ? "more than " : "",
          args.outputs[0].shape());
  check_scores(rows.from(4).first(1));
  return checked_as_pixels(
      args.hints.extra == Extra::kAngle
          ? collect_finished(rows, 5, 4, args.threshold, centre_and_size_in(rows))
          : collect_finished(rows, 5, 4, args.threshold, corners_in(rows)));
}

/// The boxes and then the scores. Where both could be boxes and nothing tells, the boxes are
/// `usual`.
std::pair<MatrixView, MatrixView> boxes_and_scores(const DecodeArgs& args, size_t usual) {
  const std::span<const Tensor> outputs = args.outputs;
  require(args.hints.pair || outputs.size() == 2, "expected two outputs, found {}", outputs.size());
  const size_t guess =
      args.hints.pair || MatrixView::of(outputs[usual]).columns == 4 ? usual : 1 - usual;
  const auto [boxes, scores] = args.hints.pair.value_or(HeadHints::Pair{guess, 1 - guess});
  require(MatrixView::of(outputs[boxes]).columns == 4, "no output has boxes in rows of 4 numbers");
  return {MatrixView::of(outputs[boxes]), MatrixView::of(outputs[scores])};
}

Candidates decode_ssd(const DecodeArgs& args) {
  const auto [boxes, scores] = boxes_and_scores(args, 1);
  require(boxes.rows == scores.rows, "the boxes and scores differ in number");
  require(scores.columns > 1, "it has no class but the background");  // which is class 0
  return in_pixels(collect(scores, 1, args.threshold, corners_in(boxes)), args);
}

Candidates decode_boxes(const DecodeArgs& args) {
  auto [boxes, scores] = boxes_and_scores(args, 0);
  if (scores.columns == boxes.rows) scores = scores.transposed();
  require(boxes.rows == scores.rows, "the boxes and scores differ in number");
  return checked_as_pixels(collect(scores, 0, args.threshold, corners_in(boxes)));
}

/// Rows of centre and size, with a score for each class. A box gets its best class only.
Candidates collect_best(const MatrixView& boxes, const MatrixView& scores, float threshold,
                        const MatrixView& extra = {}, bool has_objectness = false) {
  const auto box_of = centre_and_size_in(boxes);
  require(scores.columns > 0, "its rows hold no class scores");
  check_scores(scores);
  Candidates candidates = {.classes = scores.columns};
  for (int64_t row = 0; row < scores.rows; ++row) {
    const float weight = has_objectness ? boxes.at(row, 4) : 1;
    if (weight <= threshold) continue;
    const int best = scores.best_column(row);
    const float score = weight * scores.at(row, best);
    if (score > threshold)
      candidates.found.push_back({best, score, box_of(row), extra.values(row)});
  }
  return candidates;
}

/// Most queries find nothing. A softmax says so with a high last logit, and sigmoids with low ones.
void check_is_softmax(const MatrixView& logits) {
  int64_t low_rows = 0;
  for (int64_t row = 0; row < logits.rows; ++row) {
    low_rows += logits.at(row, logits.best_column(row)) < 0 ? 1 : 0;
  }
  require(low_rows * 2 <= logits.rows,
          "its logits look like those of RT-DETR or Deformable DETR; put its config.json beside "
          "it, or set head to 'detr-sigmoid' or 'detr'");
}

Candidates decode_queries(const DecodeArgs& args, Activation activation) {
  auto [boxes, scores] = boxes_and_scores(args, 1);
  require(boxes.rows == scores.rows && scores.columns > 0, "the boxes and scores differ in number");
  if (args.hints.is_unconfirmed && args.hints.has_logits) check_is_softmax(scores);
  std::vector<float> values(scores.data, scores.data + scores.rows * scores.columns);
  for (int64_t row = 0; args.hints.has_logits && row < scores.rows; ++row) {
    activate(activation, std::span(values).subspan(row * scores.columns, scores.columns));
  }
  scores.data = values.data();
  if (activation == Activation::kSoftmax) {  // the last class is "no object"
    return in_pixels(collect_best(boxes, scores.first(scores.columns - 1), args.threshold), args);
  }
  return in_pixels(collect(scores, 0, args.threshold, centre_and_size_in(boxes)), args);
}

/// Later exports end in a score and a class, and earlier ones in a score for each class. With two
/// classes both have six columns, but a sigmoid is never whole for every query.
Candidates decode_rtdetr(const DecodeArgs& args) {
  const MatrixView rows = MatrixView::of(args.outputs[0]);
  if (rows.columns != 6 || !rows.is_whole(5)) {
    return in_pixels(collect_best(rows, rows.from(4), args.threshold), args);
  }
  check_scores(rows.from(4).first(1));
  return in_pixels(collect_finished(rows, 5, 4, args.threshold, centre_and_size_in(rows)), args);
}

/// How many of these columns, which follow a box, are the classes' scores.
int64_t count_class_columns(const MatrixView& columns, const DecodeArgs& args) {
  if (args.hints.extra == Extra::kNone) return columns.columns;
  const int64_t classes = args.hints.extra == Extra::kMaskWeights
                              ? columns.columns - prototypes_of(args.outputs).shape()[1]
                              : args.hints.classes;
  require(classes > 0 && classes < columns.columns,
          "nothing tells its classes from the key points, mask weights or angle that follow them");
  return classes;
}

Candidates decode_yolo_rows(const MatrixView& rows, bool has_objectness, const DecodeArgs& args) {
  const MatrixView rest = rows.from(has_objectness ? 5 : 4);
  const int64_t classes = count_class_columns(rest, args);
  return checked_as_pixels(
      collect_best(rows, rest.first(classes), args.threshold, rest.from(classes), has_objectness));
}

Candidates decode_yolov5(const DecodeArgs& args) {
  const MatrixView rows = MatrixView::of(args.outputs[0]);
  require(rows.columns > 5, "rows of {} numbers hold no class scores", rows.columns);
  check_scores(rows.from(4).first(1));
  return decode_yolo_rows(rows, true, args);
}

Candidates decode_yolov8(const DecodeArgs& args) {
  const MatrixView table = MatrixView::of(args.outputs[0]);
  // Some exports are turned to have a row for each box.
  const Size input = args.geometry.input;
  const bool is_turned = is_pyramid(table.rows, input, 1) && !is_pyramid(table.columns, input, 1);
  return decode_yolo_rows(is_turned ? table : table.transposed(), false, args);
}

constexpr DetectionHead kHeads[] = {
    {"nms", "paddle-detection", false, decode_nms},
    {"nms-fractions", "blazeface", false, decode_nms_fractions},
    {"ssd", "ssd", true, decode_ssd},
    {"boxes", "paddle-detection", true, decode_boxes},
    {"picodet", "paddle-detection", true, decode_picodet},
    {"yolov5", "yolo", true, decode_yolov5},
    {"yolov8", "yolo", true, decode_yolov8},
    {"yolov10", "yolo", false, decode_yolov10},
    {"rtdetr", "rtdetr", false, decode_rtdetr},
    {"detr", "detr", false,
     [](const DecodeArgs& args) { return decode_queries(args, Activation::kSoftmax); }},
    {"detr-sigmoid", "detr", false,
     [](const DecodeArgs& args) { return decode_queries(args, Activation::kSigmoid); }},
    {"yunet", "yunet", true, decode_yunet, "threshold=0.9 iou=0.3"},
    {"fastestdet", "fastestdet", true, decode_fastestdet, "threshold=0.65 iou=0.45"},
    {"tflite", "ssd", false, decode_post_processed},
    {"mediapipe", "ssd", true, decode_anchored, "threshold=0.4 iou=0.3"},
};

}  // namespace

bool is_pyramid(int64_t boxes, Size input, int anchors) {
  for (int finest = 4; finest <= 16 && input.area() > 0; finest *= 2) {
    int64_t total = 0;
    for (int stride = finest; stride <= 64; stride *= 2) {
      total += cells(input, stride);
      if (stride >= 32 && total * anchors == boxes) return true;
    }
  }
  return false;
}

std::span<const DetectionHead> heads() { return kHeads; }

}  // namespace skiff::vision
