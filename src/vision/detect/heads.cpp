#include "vision/detect/heads.h"

#include <algorithm>

#include "base/math.h"
#include "vision/scores.h"

namespace skiff::vision {
namespace {

/// An output as a table, with a row for each box.
struct MatrixView {
  const float* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;

  /// The last two axes of the first picture.
  static MatrixView of(const Tensor& tensor) {
    const Shape& shape = tensor.shape();
    require(tensor.dtype() == DType::kFloat32 && (shape.rank() == 2 || shape.rank() == 3),
            "expected a table of floats, found {} {}", tensor.dtype(), shape);
    return {tensor.values<float>().data(), shape[shape.rank() - 2], shape.back(), shape.back(), 1};
  }
  MatrixView transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  /// The columns from `first` on.
  MatrixView from(int64_t first) const {
    return {data + first * column_stride, rows, columns - first, row_stride, column_stride};
  }
  MatrixView first(int64_t count) const { return {data, rows, count, row_stride, column_stride}; }
  float at(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  int best_column(int64_t row) const {
    int best = 0;
    for (int column = 1; column < columns; ++column) {
      if (at(row, column) > at(row, best)) best = column;
    }
    return best;
  }
  bool is_whole(int64_t column) const {
    for (int64_t row = 0; row < rows; ++row) {
      if (at(row, column) != std::floor(at(row, column))) return false;
    }
    return true;
  }
};

/// These give the box in a row's first four columns.
auto corners_in(const MatrixView& rows) {
  return [=](int64_t i) { return Box{rows.at(i, 0), rows.at(i, 1), rows.at(i, 2), rows.at(i, 3)}; };
}
auto centre_and_size_in(const MatrixView& rows) {
  return [=](int64_t row) {
    const auto [x, y, width, height] = corners_in(rows)(row);
    return Box{x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  };
}

/// Logits, key points and angles all give themselves away by leaving the range.
void check_scores(const MatrixView& scores) {
  const MatrixView runs = scores.column_stride == 1 ? scores : scores.transposed();
  for (int64_t row = 0; row < runs.rows; ++row) {
    require(
        are_probabilities({runs.data + row * runs.row_stride, static_cast<size_t>(runs.columns)}),
        "its scores do not lie between 0 and 1, so set head to another");
  }
}

/// Fractions reach a little past the picture, but never this far.
constexpr float kMostFraction = 8;

Candidates in_pixels(Candidates candidates, const DecodeArgs& args) {
  const ResizeGeometry& geometry = args.geometry;
  const bool of_picture = args.hints.masks_padding;
  const Size size = of_picture ? geometry.resized : geometry.input;
  const auto scaled = [&](float fraction, int side, int offset) {
    require(fraction < kMostFraction,
            "its boxes are in pixels, so set head to another, such as 'nms' or 'boxes'");
    return fraction * static_cast<float>(side) + static_cast<float>(of_picture ? offset : 0);
  };
  for (Detection& detection : candidates.found) {
    const auto [left, top, right, bottom] = detection.box;
    detection.box = {
        scaled(left, size.width, geometry.left), scaled(top, size.height, geometry.top),
        scaled(right, size.width, geometry.left), scaled(bottom, size.height, geometry.top)};
  }
  return candidates;
}

/// Objects that all lie within the first pixel or two are given in fractions.
Candidates checked_as_pixels(Candidates candidates) {
  const auto is_tiny = [](const Detection& found) {
    return found.box.right < 2 && found.box.bottom < 2;
  };
  require(candidates.found.empty() || !std::ranges::all_of(candidates.found, is_tiny),
          "its boxes are fractions of the picture, so set head to another, such as 'rtdetr'");
  return candidates;
}

/// Adds a candidate for each score above the threshold, from the class `first` on.
template <class BoxOf>
Candidates collect(const MatrixView& scores, int first, float threshold, const BoxOf& box_of,
                   Candidates candidates = {}) {
  check_scores(scores);
  candidates.classes = scores.columns;
  for (int64_t row = 0; row < scores.rows; ++row) {
    for (int index = first; index < scores.columns; ++index) {
      const float score = scores.at(row, index);
      if (score > threshold) candidates.found.push_back({index, {}, score, box_of(row)});
    }
  }
  return candidates;
}

/// Rows that each hold one object, with its class in column `class_at` and its score in `score_at`.
template <class BoxOf>
Candidates collect_finished(const MatrixView& rows, int class_at, int score_at, float threshold,
                            const BoxOf& box_of) {
  require(rows.is_whole(class_at), "its classes are not whole numbers, so set head to another");
  Candidates candidates;
  for (int64_t row = 0; row < rows.rows; ++row) {
    const float index = rows.at(row, class_at);
    const float score = rows.at(row, score_at);
    if (index < 0 || index > 1e9F || score <= threshold) continue;
    candidates.found.push_back({static_cast<int>(index), {}, score, box_of(row)});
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
  require(rows.columns == 6 || (rows.columns > 6 && args.hints.has_extra_columns),
          "expected rows of 6 numbers, found {}", args.outputs[0].shape());
  check_scores(rows.from(4).first(1));
  return checked_as_pixels(collect_finished(rows, 5, 4, args.threshold, corners_in(rows)));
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
                        bool has_objectness = false) {
  const auto box_of = centre_and_size_in(boxes);
  require(scores.columns > 0, "its rows hold no class scores");
  check_scores(scores);
  Candidates candidates = {.classes = scores.columns};
  for (int64_t row = 0; row < scores.rows; ++row) {
    const float weight = has_objectness ? boxes.at(row, 4) : 1;
    if (weight <= threshold) continue;
    const int best = scores.best_column(row);
    const float score = weight * scores.at(row, best);
    if (score > threshold) candidates.found.push_back({best, {}, score, box_of(row)});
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

int64_t cells(Size input, int stride) {
  return ceil_div(input.width, stride) * ceil_div(input.height, stride);
}

/// The mean of a softmax over the distances 0, 1, 2...
float expected_distance(const float* logits, int64_t bins) {
  const float largest = *std::max_element(logits, logits + bins);
  float total = 0;
  float weighted = 0;
  for (int64_t bin = 0; bin < bins; ++bin) {
    const float weight = std::exp(logits[bin] - largest);
    total += weight;
    weighted += weight * static_cast<float>(bin);
  }
  return weighted / total;
}

void decode_picodet_level(const MatrixView& scores, const MatrixView& sides, Size input,
                          float threshold, Candidates& candidates) {
  int stride = 1;
  while (stride < input.longer() && cells(input, stride) > scores.rows) stride *= 2;
  require(cells(input, stride) == scores.rows && sides.columns > 4 && sides.columns % 4 == 0,
          "{} cells of {} numbers fit no stride at {}", scores.rows, sides.columns, input);
  const int64_t columns = ceil_div(input.width, stride);
  const int64_t bins = sides.columns / 4;
  const auto box_of = [&](int64_t cell) {
    const auto edge = [&](int64_t position, int side) {
      const float distance = expected_distance(sides.data + (cell * 4 + side) * bins, bins);
      return (static_cast<float>(position) + 0.5F + (side < 2 ? -distance : distance)) *
             static_cast<float>(stride);
    };
    return Box{edge(cell % columns, 0), edge(cell / columns, 1), edge(cell % columns, 2),
               edge(cell / columns, 3)};
  };
  candidates = collect(scores, 0, threshold, box_of, std::move(candidates));
}

/// Each level has two outputs with the same number of rows, its scores first.
Candidates decode_picodet(const DecodeArgs& args) {
  std::vector<MatrixView> tables;
  for (const Tensor& output : args.outputs) tables.push_back(MatrixView::of(output));
  std::stable_sort(tables.begin(), tables.end(),
                   [](const MatrixView& a, const MatrixView& b) { return a.rows > b.rows; });
  Candidates candidates;
  for (size_t i = 0; i < tables.size(); i += 2) {
    require(i + 1 < tables.size() && tables[i].rows == tables[i + 1].rows,
            "expected scores and boxes for each level");
    decode_picodet_level(tables[i], tables[i + 1], args.geometry.input, args.threshold, candidates);
  }
  return candidates;
}

Candidates decode_yolov5(const DecodeArgs& args) {
  const MatrixView rows = MatrixView::of(args.outputs[0]);
  require(rows.columns > 5, "rows of {} numbers hold no class scores", rows.columns);
  check_scores(rows.from(4).first(1));
  return checked_as_pixels(collect_best(rows, rows.from(5), args.threshold, true));
}

Candidates decode_yolov8(const DecodeArgs& args) {
  MatrixView rows = MatrixView::of(args.outputs[0]);
  // Some exports are turned to have a row for each box.
  const Size input = args.geometry.input;
  if (!is_pyramid(rows.rows, input, 1) || is_pyramid(rows.columns, input, 1))
    rows = rows.transposed();
  MatrixView scores = rows.from(4);
  if (args.hints.has_extra_columns) {
    require(args.hints.classes > 0 && args.hints.classes <= scores.columns,
            "its metadata's names do not tell the classes from the key points or masks");
    scores = scores.first(args.hints.classes);
  }
  return checked_as_pixels(collect_best(rows, scores, args.threshold));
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
