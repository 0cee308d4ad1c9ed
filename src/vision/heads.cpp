#include "vision/heads.h"

#include <algorithm>

#include "vision/activation.h"
#include "vision/task.h"

namespace skiff::vision {
namespace {

/// An output as a table, with a row for each box.
struct Table {
  const float* data;
  int64_t rows;
  int64_t columns;
  int64_t row_step;
  int64_t column_step;

  /// The last two axes of the first picture.
  static Table of(const Tensor& tensor) {
    const Shape& shape = tensor.shape();
    require(tensor.dtype() == DType::kFloat32 && (shape.rank() == 2 || shape.rank() == 3),
            "expected a table of floats, found {} {}", tensor.dtype(), shape);
    return {tensor.values<float>().data(), shape[shape.rank() - 2], shape.back(), shape.back(), 1};
  }
  Table transposed() const { return {data, columns, rows, column_step, row_step}; }
  /// The columns from `first` on.
  Table from(int64_t first) const {
    return {data + first * column_step, rows, columns - first, row_step, column_step};
  }
  Table first(int64_t count) const { return {data, rows, count, row_step, column_step}; }
  float at(int64_t row, int64_t column) const {
    return data[row * row_step + column * column_step];
  }
  Box corners(int64_t row) const { return {at(row, 0), at(row, 1), at(row, 2), at(row, 3)}; }
  /// From a row of centre and size.
  Box around_centre(int64_t row) const {
    const auto [x, y, width, height] = corners(row);
    return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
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

/// Logits, key points and angles all give themselves away by leaving the range.
void check_scores(const Table& scores) {
  const Table runs = scores.column_step == 1 ? scores : scores.transposed();
  for (int64_t row = 0; row < runs.rows; ++row) {
    require(are_probabilities({runs.data + row * runs.row_step, static_cast<size_t>(runs.columns)}),
            "its scores do not lie between 0 and 1, so set head to another");
  }
}

/// Fractions reach a little past the picture, but never this far.
constexpr float kMostFraction = 8;

Candidates in_pixels(Candidates candidates, const Decoding& run) {
  const Placement& placement = run.placement;
  const bool of_picture = run.clues.masks_padding;
  const Size size = of_picture ? placement.resized : placement.input;
  const auto scaled = [&](float fraction, int side, int offset) {
    require(fraction < kMostFraction,
            "its boxes are in pixels, so set head to another, such as 'nms' or 'boxes'");
    return fraction * static_cast<float>(side) + static_cast<float>(of_picture ? offset : 0);
  };
  for (Detection& detection : candidates.found) {
    const auto [left, top, right, bottom] = detection.box;
    detection.box = {
        scaled(left, size.width, placement.left), scaled(top, size.height, placement.top),
        scaled(right, size.width, placement.left), scaled(bottom, size.height, placement.top)};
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
void collect(const Table& scores, int first, float threshold, Candidates& candidates,
             const BoxOf& box_of) {
  check_scores(scores);
  candidates.classes = scores.columns;
  for (int64_t row = 0; row < scores.rows; ++row) {
    for (int index = first; index < scores.columns; ++index) {
      const float score = scores.at(row, index);
      if (score > threshold) candidates.found.push_back({index, {}, score, box_of(row)});
    }
  }
}

/// Rows that each hold one object, with its class in column `class_at` and its score in `score_at`.
template <class BoxOf>
Candidates collect_finished(const Table& rows, int class_at, int score_at, float threshold,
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

Candidates decode_nms(const Decoding& run) {
  const auto output = std::ranges::find_if(
      run.outputs, [](const Tensor& tensor) { return is_float(tensor.dtype()); });
  require(output != run.outputs.end(), "expected an output of floats");
  if (output->elements() <= 1) return {};  // old Paddle says "nothing" with a single -1
  const Table rows = Table::of(*output);
  require(rows.columns == 6, "expected rows of 6 numbers, found {}", output->shape());
  return collect_finished(rows, 0, 1, run.threshold,
                          [&](int64_t row) { return rows.from(2).corners(row); });
}

Candidates decode_nms_fractions(const Decoding& run) { return in_pixels(decode_nms(run), run); }

Candidates decode_yolov10(const Decoding& run) {
  const Table rows = Table::of(run.outputs[0]);
  require(rows.columns == 6 || (rows.columns > 6 && run.clues.has_extra_columns),
          "expected rows of 6 numbers, found {}", run.outputs[0].shape());
  check_scores(rows.from(4).first(1));
  return checked_as_pixels(
      collect_finished(rows, 5, 4, run.threshold, [&](int64_t row) { return rows.corners(row); }));
}

/// The boxes and then the scores. Where both could be boxes and nothing tells, the boxes are
/// `usual`.
std::pair<Table, Table> boxes_and_scores(const Decoding& run, size_t usual) {
  const std::span<const Tensor> outputs = run.outputs;
  require(run.clues.pair || outputs.size() == 2, "expected two outputs, found {}", outputs.size());
  const size_t guess = run.clues.pair || Table::of(outputs[usual]).columns == 4 ? usual : 1 - usual;
  const auto [boxes, scores] = run.clues.pair.value_or(Clues::Pair{guess, 1 - guess});
  require(Table::of(outputs[boxes]).columns == 4, "no output has boxes in rows of 4 numbers");
  return {Table::of(outputs[boxes]), Table::of(outputs[scores])};
}

Candidates decode_ssd(const Decoding& run) {
  const std::pair<Table, Table> tables = boxes_and_scores(run, 1);
  require(tables.first.rows == tables.second.rows, "the boxes and scores differ in number");
  require(tables.second.columns > 1, "it has no class but the background");
  Candidates candidates;
  collect(tables.second, 1, run.threshold, candidates,  // class 0 is the background
          [&](int64_t row) { return tables.first.corners(row); });
  return in_pixels(std::move(candidates), run);
}

Candidates decode_boxes(const Decoding& run) {
  const std::pair<Table, Table> tables = boxes_and_scores(run, 0);
  const Table scores =
      tables.second.columns == tables.first.rows ? tables.second.transposed() : tables.second;
  require(tables.first.rows == scores.rows, "the boxes and scores differ in number");
  Candidates candidates;
  collect(scores, 0, run.threshold, candidates,
          [&](int64_t row) { return tables.first.corners(row); });
  return checked_as_pixels(std::move(candidates));
}

/// Rows of centre and size, with a score for each class. A box gets its best class only.
template <class WeightOf>
Candidates collect_best(const Table& boxes, const Table& scores, float threshold,
                        const WeightOf& weight_of) {
  require(scores.columns > 0, "its rows hold no class scores");
  check_scores(scores);
  Candidates candidates = {.classes = scores.columns};
  for (int64_t row = 0; row < scores.rows; ++row) {
    const float weight = weight_of(row);
    if (weight <= threshold) continue;
    const int best = scores.best_column(row);
    const float score = weight * scores.at(row, best);
    if (score > threshold) candidates.found.push_back({best, {}, score, boxes.around_centre(row)});
  }
  return candidates;
}

float unweighted(int64_t /*row*/) { return 1; }

/// Most queries find nothing. A softmax says so with a high last logit, and sigmoids with low ones.
void check_is_softmax(const Table& logits) {
  int64_t low_rows = 0;
  for (int64_t row = 0; row < logits.rows; ++row) {
    low_rows += logits.at(row, logits.best_column(row)) < 0 ? 1 : 0;
  }
  require(low_rows * 2 <= logits.rows,
          "its logits look like those of RT-DETR or Deformable DETR; put its config.json beside "
          "it, or set head to 'detr-sigmoid' or 'detr'");
}

Candidates decode_queries(const Decoding& run, Activation activation) {
  const std::pair<Table, Table> tables = boxes_and_scores(run, 1);
  Table scores = tables.second;
  require(tables.first.rows == scores.rows && scores.columns > 0,
          "the boxes and scores differ in number");
  if (run.clues.is_unconfirmed && run.clues.has_logits) check_is_softmax(scores);
  std::vector<float> values(scores.data, scores.data + scores.rows * scores.columns);
  for (int64_t row = 0; run.clues.has_logits && row < scores.rows; ++row) {
    activate(activation, std::span(values).subspan(row * scores.columns, scores.columns));
  }
  scores.data = values.data();
  if (activation == Activation::kSoftmax) {  // the last class is "no object"
    return in_pixels(
        collect_best(tables.first, scores.first(scores.columns - 1), run.threshold, unweighted),
        run);
  }
  Candidates candidates;
  collect(scores, 0, run.threshold, candidates,
          [&](int64_t row) { return tables.first.around_centre(row); });
  return in_pixels(std::move(candidates), run);
}

/// Later exports end in a score and a class, and earlier ones in a score for each class. With two
/// classes both have six columns, but a sigmoid is never whole for every query.
Candidates decode_rtdetr(const Decoding& run) {
  const Table rows = Table::of(run.outputs[0]);
  if (rows.columns != 6 || !rows.is_whole(5)) {
    return in_pixels(collect_best(rows, rows.from(4), run.threshold, unweighted), run);
  }
  check_scores(rows.from(4).first(1));
  return in_pixels(collect_finished(rows, 5, 4, run.threshold,
                                    [&](int64_t row) { return rows.around_centre(row); }),
                   run);
}

int64_t cells_along(int64_t side, int stride) { return (side + stride - 1) / stride; }
int64_t cells(Size input, int stride) {
  return cells_along(input.width, stride) * cells_along(input.height, stride);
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

void decode_picodet_level(const Table& scores, const Table& sides, Size input, float threshold,
                          Candidates& candidates) {
  int stride = 1;
  while (stride < input.longer() && cells(input, stride) > scores.rows) stride *= 2;
  require(cells(input, stride) == scores.rows && sides.columns > 4 && sides.columns % 4 == 0,
          "{} cells of {} numbers fit no stride at {}", scores.rows, sides.columns, input);
  const int64_t columns = cells_along(input.width, stride);
  const int64_t bins = sides.columns / 4;
  collect(scores, 0, threshold, candidates, [&](int64_t cell) {
    const auto edge = [&](int64_t position, int side) {
      const float distance = expected_distance(sides.data + (cell * 4 + side) * bins, bins);
      return (static_cast<float>(position) + 0.5F + (side < 2 ? -distance : distance)) *
             static_cast<float>(stride);
    };
    return Box{edge(cell % columns, 0), edge(cell / columns, 1), edge(cell % columns, 2),
               edge(cell / columns, 3)};
  });
}

/// Each level has two outputs with the same number of rows, its scores first.
Candidates decode_picodet(const Decoding& run) {
  std::vector<Table> tables;
  for (const Tensor& output : run.outputs) tables.push_back(Table::of(output));
  std::stable_sort(tables.begin(), tables.end(),
                   [](const Table& a, const Table& b) { return a.rows > b.rows; });
  Candidates candidates;
  for (size_t i = 0; i < tables.size(); i += 2) {
    require(i + 1 < tables.size() && tables[i].rows == tables[i + 1].rows,
            "expected scores and boxes for each level");
    decode_picodet_level(tables[i], tables[i + 1], run.placement.input, run.threshold, candidates);
  }
  return candidates;
}

Candidates decode_yolov5(const Decoding& run) {
  const Table rows = Table::of(run.outputs[0]);
  require(rows.columns > 5, "rows of {} numbers hold no class scores", rows.columns);
  check_scores(rows.from(4).first(1));
  return checked_as_pixels(collect_best(rows, rows.from(5), run.threshold, [&](int64_t row) {
    return rows.at(row, 4);
  }));  // objectness
}

Candidates decode_yolov8(const Decoding& run) {
  Table rows = Table::of(run.outputs[0]);
  // Some exports are turned to have a row for each box.
  const Size input = run.placement.input;
  if (!is_pyramid(rows.rows, input, 1) || is_pyramid(rows.columns, input, 1))
    rows = rows.transposed();
  Table scores = rows.from(4);
  if (run.clues.has_extra_columns) {
    require(run.clues.classes > 0 && run.clues.classes <= scores.columns,
            "its metadata's names do not tell the classes from the key points or masks");
    scores = scores.first(run.clues.classes);
  }
  return checked_as_pixels(collect_best(rows, scores, run.threshold, unweighted));
}

constexpr Head kHeads[] = {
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
     [](const Decoding& run) { return decode_queries(run, Activation::kSoftmax); }},
    {"detr-sigmoid", "detr", false,
     [](const Decoding& run) { return decode_queries(run, Activation::kSigmoid); }},
};

float area(const Box& box) {
  return std::max(box.right - box.left, 0.0F) * std::max(box.bottom - box.top, 0.0F);
}

bool overlaps(const Box& a, const Box& b, float iou) {
  const float shared = area({std::max(a.left, b.left), std::max(a.top, b.top),
                             std::min(a.right, b.right), std::min(a.bottom, b.bottom)});
  return shared > iou * (area(a) + area(b) - shared);
}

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

std::span<const Head> heads() { return kHeads; }

void suppress_overlaps(std::vector<Detection>& found, float iou) {
  std::vector<Detection> kept;
  for (const Detection& candidate : found) {
    const auto hides_it = [&](const Detection& better) {
      return better.index == candidate.index && overlaps(better.box, candidate.box, iou);
    };
    if (std::none_of(kept.begin(), kept.end(), hides_it)) kept.push_back(candidate);
  }
  found = std::move(kept);
}

}  // namespace skiff::vision
