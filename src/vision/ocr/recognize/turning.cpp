#include "vision/ocr/recognize/turning.h"

#include <algorithm>

#include "vision/ocr/ground.h"
#include "vision/ocr/roles.h"

namespace skiff::vision {
namespace {

/// A box this much taller than wide may hold a vertical line.
constexpr float kVerticalRatio = 1.5F;

ResizeGeometry cls_geometry(Size line, const ResizeConfig& resize) {
  if (resize.fit != Fit::kCorner) return resize_geometry(line, resize);
  const auto [width, height] = resize.size;
  const Size resized = {static_cast<int>(std::ceil(1.0 * height * line.width / line.height)),
                        height};
  // PaddleOCR squeezes a long line into the input, where its letters blur. Its middle is enough.
  return {line, resized, resize.size, std::min((width - resized.width) / 2, 0)};
}

LineBox middle_of(LineBox line, float heights) {
  line.width = std::min(line.width, heights * line.height);
  return line;
}

/// A few characters can read well both ways, as 6 and 9 do. A run of them does not.
bool reads_well(const LineReader& reader, const LineReading& reading) {
  return reading.score() >= 0.9F && reader.evidence(reading) >= 3;
}

/// The quarter turns that put most lines upright. Where all are short, it may be any number.
int page_turn(const Image& page, std::vector<LineBox> boxes, LineReader& reader) {
  constexpr size_t kSamples = 4;
  if (boxes.empty()) return 0;
  std::ranges::stable_sort(boxes, std::greater(),
                           [](const LineBox& box) { return box.lengthwise().aspect(); });
  boxes.resize(std::min(boxes.size(), kSamples));
  const int step = boxes[0].lengthwise().aspect() > 2 * kTallestLetter ? 2 : 1;
  std::array<float, 4> support = {0.5F};  // one letter, which may read well either way, is no proof
  for (const LineBox& box : boxes) {
    for (int quarters = 0; quarters < 4; quarters += step) {
      const LineBox sample = middle_of(box.turned(quarters), 7);
      const LineReading reading = reader.skim(page, {&sample, 1})[0].reading;
      support[quarters] += reader.evidence(reading) * reading.score() * (quarters == 0 ? 1.2F : 1);
      const float lead = support[quarters] - support[quarters ^ 2];
      if (reads_well(reader, reading) && lead >= 2.5F) return quarters;
    }
  }
  return static_cast<int>(std::ranges::max_element(support) - support.begin());
}

/// Another way to read a line.
struct Turn {
  DraftLine* line;
  int quarters;
  bool is_suggested = false;  ///< by the classifier
};

std::vector<Turn> turns_to_try(std::vector<DraftLine>& lines) {
  constexpr float kPoorScore = 0.85F;
  std::vector<Turn> turns;
  for (DraftLine& line : lines) {
    const float aspect = line.box.aspect();
    const bool is_poor = line.reading.score() < kPoorScore;
    if (is_poor) turns.push_back({&line, 2});
    if (aspect * kVerticalRatio <= 1 || (is_poor && aspect < 2 * kVerticalRatio)) {
      turns.insert(turns.end(), {{&line, 1}, {&line, 3}});
    }
  }
  return turns;
}

std::vector<Turn> suggested_turns(const Image& page, std::vector<DraftLine>& lines,
                                  const LineReader& reader, const DirectionClassifier& classifier) {
  std::vector<DraftLine*> doubtful;
  std::vector<LineBox> boxes;
  for (DraftLine& line : lines) {
    if (reads_well(reader, line.reading)) continue;
    doubtful.push_back(&line);
    boxes.push_back(line.box);
  }
  const std::vector<bool> verdicts = classifier.look_upside_down(page, boxes);
  std::vector<Turn> turns;
  for (size_t i = 0; i < doubtful.size(); ++i) {
    if (verdicts[i]) turns.push_back({doubtful[i], 2, true});
  }
  return turns;
}

void take_better_turns(const Image& page, const std::vector<Turn>& turns, LineReader& reader) {
  std::vector<LineBox> boxes;
  for (const Turn& turn : turns) boxes.push_back(turn.line->box.turned(turn.quarters));
  std::vector<DraftLine> others = reader.skim(page, boxes);
  for (size_t i = 0; i < turns.size(); ++i) {
    const LineReading& now = turns[i].line->reading;
    const LineReading& other = others[i].reading;
    // By more than one letter, so that a 1 does not become a dash.
    const bool shows_more = reader.evidence(other) > reader.evidence(now) + 0.5F;
    const bool is_better = shows_more
                               ? other.score() > std::max(now.score() - 0.05F, 0.75F)
                               : turns[i].is_suggested && other.score() > now.score() + 0.02F;
    if (is_better) *turns[i].line = std::move(others[i]);
  }
}

}  // namespace

DirectionClassifier::DirectionClassifier(Task::State& task, const Model& model,
                                         const Settings& given, const Options& options) {
  const PictureInput input = find_picture_input(model);
  LayeredConfig config =
      task.add_model(model, ocr_cls_role(input.height == 80 && input.width == 160), given, options);
  runner_ = &task.runners.back();
  set_default_batch(config, options);
  if (!gives_exact_size(runner_->resize_config().fit))
    config.reject("fit", "one with a fixed size");
  threshold_ = static_cast<float>(config.real("threshold"));
  activation_ = read_activation(config, model, Activation::kSoftmax);
  Labels angles(config.names("labels"));
  angles.fit(2);
  if (angles[0].find("180") != std::string::npos) turned_class_ = 0;
  batch_ = input.batch > 0 ? input.batch : config.integer("batch");
  task.record(config);
}

std::vector<bool> DirectionClassifier::look_upside_down(const Image& page,
                                                        std::span<const LineBox> lines) const {
  const int height = runner_->resize_config().size.height;
  std::vector<bool> verdicts;
  for (size_t first = 0; first < lines.size(); first += batch_) {
    std::vector<Image> crops;
    std::vector<ResizeGeometry> geometries;
    for (const LineBox& line : lines.subspan(first, std::min(batch_, lines.size() - first))) {
      const LineBox part = middle_of(line, 16);
      const int width = round_side(static_cast<double>(part.aspect()) * height, 1, Rounding::kUp);
      crops.push_back(cut_out(page, part, {width, height}));
      geometries.push_back(cls_geometry({width, height}, runner_->resize_config()));
      geometries.back().picture = size_of(crops.back());
    }
    const Tensor& scores = runner_->run(crops, geometries)[0];
    const Shape& shape = scores.shape();
    require(shape.rank() == 2 && shape[1] == 2 && shape[0] >= std::ssize(crops),
            "expected scores for 0 and 180 degrees from the cls model, found {}", shape);
    check_no_nan(scores.values<float>());
    for (size_t i = 0; i < crops.size(); ++i) {
      std::array pair = {scores.values<float>()[2 * i], scores.values<float>()[2 * i + 1]};
      activate(activation_, pair);
      verdicts.push_back(pair[turned_class_] > threshold_);
    }
  }
  return verdicts;
}

std::vector<DraftLine> skim_upright(const Image& page, std::vector<LineBox> boxes,
                                    LineReader& reader, const DirectionClassifier* classifier) {
  const int quarters = page_turn(page, boxes, reader);
  for (LineBox& box : boxes) box = box.turned(quarters);
  std::vector<DraftLine> lines = reader.skim(page, boxes);
  take_better_turns(page, turns_to_try(lines), reader);
  if (classifier != nullptr) {
    take_better_turns(page, suggested_turns(page, lines, reader, *classifier), reader);
  }
  return lines;
}

}  // namespace skiff::vision
