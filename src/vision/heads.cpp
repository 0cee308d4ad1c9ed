#include "vision/heads.h"

#include <algorithm>

#include "vision/stage.h"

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
  float at(int64_t row, int64_t column) const {
    return data[row * row_step + column * column_step];
  }
  Box corners(int64_t row) const { return {at(row, 0), at(row, 1), at(row, 2), at(row, 3)}; }
};

Box in_pixels(const Box& fractions, Size input) {
  const auto width = static_cast<float>(input.width);
  const auto height = static_cast<float>(input.height);
  return {fractions.left * width, fractions.top * height, fractions.right * width,
          fractions.bottom * height};
}

/// Adds a candidate for each score above the threshold, from the class `first` on.
template <class BoxOf>
void collect(const Table& scores, int first, float threshold, Candidates& candidates,
             const BoxOf& box_of) {
  candidates.classes = scores.columns;
  for (int64_t row = 0; row < scores.rows; ++row) {
    for (int index = first; index < scores.columns; ++index) {
      const float score = scores.at(row, index);
      if (score > threshold) candidates.found.push_back({index, {}, score, box_of(row)});
    }
  }
}

/// Rows of six whose class is in column `class_at`, score in `score_at` and corners from `box_at`.
Candidates decode_finished(const Tensor& output, int class_at, int score_at, int box_at,
                           float threshold) {
  Candidates candidates;
  if (output.elements() <= 1) return candidates;  // old Paddle says "nothing" with a single -1
  const Table rows = Table::of(output);
  require(rows.columns == 6, "expected rows of 6 numbers, found {}", output.shape());
  for (int64_t row = 0; row < rows.rows; ++row) {
    const float index = rows.at(row, class_at);
    const float score = rows.at(row, score_at);
    if (index < 0 || index > 1e9F || score <= threshold) continue;
    candidates.found.push_back(
        {static_cast<int>(index), {}, score, rows.from(box_at).corners(row)});
  }
  return candidates;
}

Candidates decode_nms(std::span<const Tensor> outputs, Size /*input*/, float threshold) {
  const auto rows = std::find_if(outputs.begin(), outputs.end(),
                                 [](const Tensor& output) { return is_float(output.dtype()); });
  require(rows != outputs.end(), "expected an output of floats");
  return decode_finished(*rows, 0, 1, 2, threshold);
}

Candidates decode_nms_fractions(std::span<const Tensor> outputs, Size input, float threshold) {
  Candidates candidates = decode_nms(outputs, input, threshold);
  for (Detection& detection : candidates.found) {
    // Boxes reach a little past the picture, but never this far.
    require(detection.box.right < 8 && detection.box.bottom < 8,
            "its boxes are in pixels, so set head to 'nms'");
    detection.box = in_pixels(detection.box, input);
  }
  return candidates;
}

Candidates decode_yolov10(std::span<const Tensor> outputs, Size /*input*/, float threshold) {
  return decode_finished(outputs[0], 5, 4, 0, threshold);
}

/// Of two outputs, the boxes and then the other. Where both could be boxes, the boxes are `usual`.
std::pair<Table, Table> boxes_and_scores(std::span<const Tensor> outputs, size_t usual) {
  require(outputs.size() == 2, "expected two outputs, found {}", outputs.size());
  const size_t boxes = Table::of(outputs[usual]).columns == 4 ? usual : 1 - usual;
  require(Table::of(outputs[boxes]).columns == 4, "neither output has rows of 4 numbers");
  return {Table::of(outputs[boxes]), Table::of(outputs[1 - boxes])};
}

Candidates decode_ssd(std::span<const Tensor> outputs, Size input, float threshold) {
  const std::pair<Table, Table> tables = boxes_and_scores(outputs, 1);
  require(tables.first.rows == tables.second.rows, "the boxes and scores differ in number");
  Candidates candidates;
  collect(tables.second, 1, threshold, candidates,  // class 0 is the background
          [&](int64_t row) { return in_pixels(tables.first.corners(row), input); });
  return candidates;
}

Candidates decode_boxes(std::span<const Tensor> outputs, Size /*input*/, float threshold) {
  const std::pair<Table, Table> tables = boxes_and_scores(outputs, 0);
  require(tables.first.rows == tables.second.columns, "the boxes and scores differ in number");
  Candidates candidates;
  collect(tables.second.transposed(), 0, threshold, candidates,
          [&](int64_t row) { return tables.first.corners(row); });
  return candidates;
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
  require(cells(input, stride) == scores.rows && sides.columns > 0 && sides.columns % 4 == 0,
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
Candidates decode_picodet(std::span<const Tensor> outputs, Size input, float threshold) {
  std::vector<Table> tables;
  for (const Tensor& output : outputs) tables.push_back(Table::of(output));
  std::stable_sort(tables.begin(), tables.end(),
                   [](const Table& a, const Table& b) { return a.rows > b.rows; });
  Candidates candidates;
  for (size_t i = 0; i < tables.size(); i += 2) {
    require(i + 1 < tables.size() && tables[i].rows == tables[i + 1].rows,
            "expected scores and boxes for each level");
    decode_picodet_level(tables[i], tables[i + 1], input, threshold, candidates);
  }
  return candidates;
}

/// Rows of centre, size, perhaps objectness, and class scores. A box gets its best class only.
Candidates decode_yolo(const Table& rows, bool has_objectness, float threshold) {
  const Table scores = rows.from(has_objectness ? 5 : 4);
  require(scores.columns > 0, "rows of {} numbers hold no class scores", rows.columns);
  Candidates candidates = {.classes = scores.columns};
  for (int64_t row = 0; row < rows.rows; ++row) {
    const float objectness = has_objectness ? rows.at(row, 4) : 1;
    if (objectness <= threshold) continue;
    int best = 0;
    for (int index = 1; index < scores.columns; ++index) {
      if (scores.at(row, index) > scores.at(row, best)) best = index;
    }
    const float score = objectness * scores.at(row, best);
    if (score <= threshold) continue;
    const auto [x, y, width, height] = rows.corners(row);
    candidates.found.push_back(
        {best, {}, score, {x - width / 2, y - height / 2, x + width / 2, y + height / 2}});
  }
  return candidates;
}

Candidates decode_yolov5(std::span<const Tensor> outputs, Size /*input*/, float threshold) {
  return decode_yolo(Table::of(outputs[0]), true, threshold);
}

Candidates decode_yolov8(std::span<const Tensor> outputs, Size /*input*/, float threshold) {
  return decode_yolo(Table::of(outputs[0]).transposed(), false, threshold);
}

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

bool has_rows_of_six(const Model& model) {
  const std::vector<Shape> shapes = float_shapes(model, 2);
  return shapes.size() == 1 && shapes[0][1] == 6;
}

/// Two outputs, of which one is [1, N, 4] and the other has its N on `axis`.
bool has_boxes_and_scores(const Model& model, int axis) {
  const std::vector<Shape> shapes = float_shapes(model, 3);
  const auto fits = [&](const Shape& boxes, const Shape& scores) {
    return boxes[2] == 4 && scores[axis] == boxes[1];
  };
  return shapes.size() == 2 && (fits(shapes[0], shapes[1]) || fits(shapes[1], shapes[0]));
}

/// One output, whose `axis` has `anchors` boxes for each cell of a pyramid of strides. The count
/// tells apart layouts that would otherwise be misread as each other.
bool has_pyramid(const Model& model, int axis, int anchors) {
  const std::vector<Shape> shapes = float_shapes(model, 3);
  if (shapes.size() != 1 || shapes[0][3 - axis] < 5) return false;
  if (shapes[0][axis] == kFree) return true;
  const PictureInput input = find_picture_input(model);
  if (input.width > kMaxSide || input.height > kMaxSide) return false;
  for (int finest = 4; finest <= 16; finest *= 2) {
    int64_t total = 0;
    for (int stride = finest; stride <= 64; stride *= 2) {
      total += cells({static_cast<int>(input.width), static_cast<int>(input.height)}, stride);
      if (stride >= 32 && total * anchors == shapes[0][axis]) return true;
    }
  }
  return false;
}

bool has_finished_yolo_rows(const Model& model) {
  const std::vector<Shape> shapes = float_shapes(model, 3);
  return shapes.size() == 1 && shapes[0][1] == 300 && shapes[0][2] == 6;
}

constexpr Head kHeads[] = {
    {"nms", "paddle-detection", false,
     [](const Model& model) { return has_rows_of_six(model) && model.inputs().size() > 1; },
     decode_nms},
    {"nms-fractions", "blazeface", false, has_rows_of_six, decode_nms_fractions},
    {"ssd", "ssd", true, [](const Model& model) { return has_boxes_and_scores(model, 1); },
     decode_ssd},
    {"boxes", "paddle-detection", true,
     [](const Model& model) { return has_boxes_and_scores(model, 2); }, decode_boxes},
    {"picodet", "paddle-detection", true,
     [](const Model& model) {
       const size_t count = float_shapes(model, 3).size();
       return count >= 4 && count % 2 == 0;
     },
     decode_picodet},
    {"yolov5", "yolo", true, [](const Model& model) { return has_pyramid(model, 1, 3); },
     decode_yolov5},
    {"yolov8", "yolo", true, [](const Model& model) { return has_pyramid(model, 2, 1); },
     decode_yolov8},
    {"yolov10", "yolo", false, has_finished_yolo_rows, decode_yolov10},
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
