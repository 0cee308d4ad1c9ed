// Both give boxes in fractions of the input, with y before x.
#include "vision/detect/tflite_heads.h"

#include "vision/config/toolkits/metadata_map.h"
#include "vision/config/toolkits/tflite.h"
#include "vision/detect/decoding.h"
#include "vision/scores.h"

namespace skiff::vision {

std::optional<TfliteHints> find_tflite_head(const Model& model) {
  TfliteHints hints{
      .anchors = tflite_numbers(model, "anchors"),
      .scales = tflite_numbers(model, "anchors.scales"),
      .has_exponential_sizes = value_at(model.metadata(), "tflite.anchors.exponential") == "yes",
      .needs_sigmoid = value_at(model.metadata(), "tflite.activation") == "sigmoid"};
  for (const double index : tflite_numbers(model, "detections")) {
    require(index >= 0 && index < static_cast<double>(model.outputs().size()),
            "the model has no output {}", index);
    hints.outputs.push_back(static_cast<size_t>(index));
  }
  for (const double count : tflite_numbers(model, "detections.classes")) {
    hints.classes = static_cast<int64_t>(std::clamp(count, 0.0, 1e9));
  }
  return hints.outputs.size() == 4 || !hints.anchors.empty() ? std::optional(hints) : std::nullopt;
}

Candidates decode_post_processed(const DecodeArgs& args) {
  const TfliteHints hints = args.hints.tflite.value_or(TfliteHints());
  require(hints.outputs.size() == 4, "it does not end in TFLite_Detection_PostProcess");
  const MatrixView boxes = MatrixView::of(args.outputs[hints.outputs[0]]);
  const MatrixView classes = MatrixView::of(args.outputs[hints.outputs[1]]).transposed();
  const MatrixView scores = MatrixView::of(args.outputs[hints.outputs[2]]).transposed();
  require(boxes.columns == 4 && classes.rows == boxes.rows && scores.rows == boxes.rows &&
              classes.columns == 1 && scores.columns == 1,
          "the boxes and scores differ in number");
  check_scores(scores);
  Candidates candidates{.classes = hints.classes};
  // Rows past the count have a score of 0.
  for (int64_t row = 0; row < boxes.rows; ++row) {
    if (scores.at(row, 0) <= args.threshold) continue;
    const auto index = static_cast<int>(std::lround(std::clamp(classes.at(row, 0), 0.0F, 1e9F)));
    candidates.found.push_back(
        {index,
         scores.at(row, 0),
         {boxes.at(row, 1), boxes.at(row, 0), boxes.at(row, 3), boxes.at(row, 2)}});
  }
  return in_pixels(std::move(candidates), args);
}

Candidates decode_anchored(const DecodeArgs& args) {
  if (!args.hints.tflite || !args.hints.pair)
    fail("it has no anchors, or nothing tells its boxes from its scores");
  const TfliteHints& hints = *args.hints.tflite;
  const MatrixView codes = MatrixView::of(args.outputs[args.hints.pair->boxes]);
  MatrixView scores = MatrixView::of(args.outputs[args.hints.pair->scores]);
  require(codes.columns == 4 && codes.rows == scores.rows &&
              4 * codes.rows == std::ssize(hints.anchors) && hints.scales.size() == 4,
          "the boxes, scores and anchors differ in number");
  std::vector<float> values(scores.data, scores.data + scores.rows * scores.columns);
  if (hints.needs_sigmoid) activate(Activation::kSigmoid, values);
  scores.data = values.data();
  const auto box_of = [&](int64_t row) {
    const double* anchor = &hints.anchors[4 * row];
    const auto code = [&](int part) { return codes.at(row, part ^ 1) / hints.scales[part]; };
    const auto centre = [&](int part) {
      return static_cast<float>(code(part) * anchor[part + 2] + anchor[part]);
    };
    const auto size = [&](int part) {
      return static_cast<float>((hints.has_exponential_sizes ? std::exp(code(part)) : code(part)) *
                                anchor[part]);
    };
    return box_around(centre(0), centre(1), size(2), size(3));
  };
  return in_pixels(collect(scores, 0, args.threshold, box_of), args);
}

}  // namespace skiff::vision
