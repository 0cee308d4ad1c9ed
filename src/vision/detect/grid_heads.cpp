#include "vision/detect/grid_heads.h"

#include <algorithm>

#include "vision/detect/decoding.h"

namespace skiff::vision {
namespace {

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

/// One stride's outputs, each with a row for every cell.
struct YunetLevel {
  int stride;
  MatrixView face;
  MatrixView object;
  MatrixView box;
  MatrixView landmarks;
};

void decode_yunet_level(const YunetLevel& level, const DecodeArgs& args, Candidates& candidates) {
  const Size input = args.geometry.input;
  const int64_t count = cells(input, level.stride);
  const auto has = [&](const MatrixView& table, int64_t columns) {
    return table.rows == count && table.columns == columns;
  };
  require(has(level.face, 1) && has(level.object, 1) && has(level.box, 4) &&
              has(level.landmarks, level.landmarks.columns / 2 * 2),
          "expected two scores, a box and landmarks for each of {} cells", count);
  check_scores(level.face);
  check_scores(level.object);
  const int64_t across = ceil_div(input.width, level.stride);
  const auto stride = static_cast<float>(level.stride);
  for (int64_t cell = 0; cell < count; ++cell) {
    const float score =
        std::sqrt(std::clamp(level.face.at(cell, 0) * level.object.at(cell, 0), 0.0F, 1.0F));
    if (score <= args.threshold) continue;
    const auto position = [&](const MatrixView& offsets, int64_t column) {
      const int64_t origin = column % 2 == 0 ? cell % across : cell / across;
      return (static_cast<float>(origin) + offsets.at(cell, column)) * stride;
    };
    const auto side = [&](int column) { return std::exp(level.box.at(cell, column)) * stride; };
    Candidate face = {0, score,
                      box_around(position(level.box, 0), position(level.box, 1), side(2), side(3))};
    for (int64_t column = 0; column < level.landmarks.columns; ++column) {
      face.extra.push_back(position(level.landmarks, column));
    }
    candidates.found.push_back(std::move(face));
  }
}

}  // namespace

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

Candidates decode_yunet(const DecodeArgs& args) {
  constexpr int kLevels = 3;
  require(args.outputs.size() == 12, "expected 12 outputs, found {}", args.outputs.size());
  Candidates candidates = {.classes = 1};
  for (int level = 0; level < kLevels; ++level) {
    const auto table = [&](int kind) {
      return MatrixView::of(args.outputs[kind * kLevels + level]);
    };
    decode_yunet_level({8 << level, table(0), table(1), table(2), table(3)}, args, candidates);
  }
  return candidates;
}

Candidates decode_fastestdet(const DecodeArgs& args) {
  const Tensor& map = args.outputs[0];
  const Shape& shape = map.shape();
  require(is_float(map.dtype()) && shape.rank() == 4 && shape[1] > 5 && map.elements() > 0,
          "expected a map of objectness, boxes and classes, found {} {}", map.dtype(), shape);
  const int64_t down = shape[2];
  const int64_t across = shape[3];
  const MatrixView rows =
      MatrixView::of(map.reshaped({shape[0], shape[1], down * across})).transposed();
  const MatrixView classes = rows.from(5);
  check_scores(rows.first(1));
  check_scores(classes);
  Candidates candidates = {.classes = classes.columns};
  for (int64_t cell = 0; cell < rows.rows; ++cell) {
    const int best = classes.best_column(cell);
    const float score = std::pow(std::max(rows.at(cell, 0), 0.0F), 0.6F) *
                        std::pow(std::max(classes.at(cell, best), 0.0F), 0.4F);
    if (score <= args.threshold) continue;
    const auto centre = [&](int column, int64_t origin, int64_t count) {
      return (static_cast<float>(origin) + std::tanh(rows.at(cell, column))) /
             static_cast<float>(count);
    };
    const auto side = [&](int column) { return 1 / (1 + std::exp(-rows.at(cell, column))); };
    candidates.found.push_back({best, score,
                                box_around(centre(1, cell % across, across),
                                           centre(2, cell / across, down), side(3), side(4))});
  }
  return in_pixels(std::move(candidates), args);
}

}  // namespace skiff::vision
