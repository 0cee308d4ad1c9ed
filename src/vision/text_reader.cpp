// OCR with PP-OCR's networks: find the lines, straighten them, turn them upright, read them.
#include <algorithm>

#include "vision/layout.h"
#include "vision/line_reader.h"
#include "vision/reading_order.h"
#include "vision/task.h"
#include "vision/text.h"
#include "vision/text_boxes.h"

namespace skiff::vision {
namespace {

constexpr Role kFinder = {.preset = "ppocr-det",
                          .defaults = "threshold=0.3 box-threshold=0.5 unclip=1.5 dilate=yes",
                          .prefix = "det-",
                          .post_process = "DBPostProcess",
                          .distrusts_size = true};

/// A box this much taller than wide holds a vertical line.
constexpr float kVerticalRatio = 1.5F;

struct ReaderState : Task::State {
  Stage& finder() { return stages.front(); }

  BoxRules rules;
  std::optional<LineReader> line_reader;
  float least_score = 0;
  Stage* direction = nullptr;
  size_t direction_batch = 0;
  float turn_threshold = 0;
  Activation direction_activation = Activation::kNone;
  size_t turned_class = 1;
};

/// A GPU needs several lines at once to be busy. On a CPU they only push each other out of the
/// cache.
bool wants_batches(const Options& options) { return options.device.starts_with("opencl"); }

void open_finder(ReaderState& state, const Model& model, const Settings& given,
                 const Options& options) {
  const std::optional<Shape>& shape = model.outputs()[0].shape;
  require(!shape || shape->rank() == 4, "expected a map of probabilities, found {}",
          describe_outputs(model));
  constexpr std::string_view kNoOrYes[] = {"no", "yes"};
  Sheet& sheet = state.stages.emplace_back(model, kFinder, given, options).sheet();
  state.rules = {static_cast<float>(sheet.number("threshold", 0, 1)),
                 static_cast<float>(sheet.number("box-threshold", 0, 1)),
                 static_cast<float>(sheet.number("unclip", 0, 10)),
                 sheet.choice("dilate", kNoOrYes) == 1};
}

void open_recogniser(ReaderState& state, const Model& model, const Settings& given,
                     const Options& options) {
  const Role role = {
      .preset = "ppocr-rec",
      .defaults = wants_batches(options) ? "threshold=0.5 batch=8" : "threshold=0.5 batch=1",
      .prefix = "rec-",
      .post_process = "CTCLabelDecode",
      .sizes_itself = true,
      .distrusts_size = true};
  Stage& stage = state.stages.emplace_back(model, role, given, options);
  state.line_reader.emplace(stage);
  state.least_score = static_cast<float>(stage.sheet().number("threshold", 0, 1));
}

void open_direction(ReaderState& state, const Model& model, const Settings& given,
                    const Options& options) {
  const PictureInput input = find_picture_input(model);
  const bool is_v5 = input.height == 80 && input.width == 160;
  const Role role = {
      .preset = is_v5 ? "ppocr-v5-cls" : "ppocr-cls",
      .defaults = wants_batches(options) ? "threshold=0.9 batch=8" : "threshold=0.9 batch=1",
      .prefix = "cls-",
      .post_process = "ClsPostProcess",
      .distrusts_size = true};
  state.direction = &state.stages.emplace_back(model, role, given, options);
  Sheet& sheet = state.direction->sheet();
  if (!gives_exact_size(state.direction->framing().fit))
    sheet.reject("fit", "one with a fixed size");
  state.turn_threshold = static_cast<float>(sheet.number("threshold", 0, 1));
  state.direction_activation = read_activation(sheet, model, Activation::kSoftmax);
  Labels labels(sheet.labels());
  labels.fit(2);
  if (labels[0].find("180") != std::string::npos) state.turned_class = 0;
  state.direction_batch = input.batch > 0 ? input.batch : sheet.integer("batch", 1, 256);
}

std::unique_ptr<Task::State> open_reader(const OcrModels& models, const Settings& given,
                                         const Options& options) {
  auto state = std::make_unique<ReaderState>();
  const auto open_part = [&](std::string_view name, auto open_it, const Model& model) {
    try {
      open_it(*state, model, given, options);
    } catch (const Error&) {
      rethrow_within(skiff::format("the {} model", name));
    }
  };
  open_part("det", open_finder, models.det);
  open_part("rec", open_recogniser, models.rec);
  if (models.cls) open_part("cls", open_direction, *models.cls);
  state->settle(given);
  return state;
}

/// The detector breaks up a line that fills a strip from edge to edge, so a strip gets margins.
Placement place_for_finder(Size picture, const Framing& framing) {
  constexpr int kThinnest = 64;
  Placement placement = place(picture, framing);
  const auto widen = [&](int& side, int& offset) {
    if (gives_exact_size(framing.fit) || side > kThinnest) return;
    side += framing.multiple;
    offset += framing.multiple / 2;
  };
  widen(placement.input.width, placement.left);
  widen(placement.input.height, placement.top);
  return placement;
}

std::vector<Quad> find_lines(ReaderState& state, const Image& image) {
  const Placement placement = place_for_finder(size_of(image), state.finder().framing());
  const Tensor& map = state.finder().run(image, placement)[0];
  const Shape& shape = map.shape();
  require(shape.rank() == 4 && shape[2] == placement.input.height &&
              shape[3] == placement.input.width && map.elements() > 0,
          "expected a map of {} probabilities from the det model, found {}", placement.input,
          shape);
  check_is_number(map.values<float>());
  require(are_probabilities(map.values<float>()),
          "expected probabilities from the det model; export it with its last sigmoid");
  std::vector<Quad> boxes = find_text_boxes(map.values<float>(), placement.input, state.rules);
  for (Quad& box : boxes) {
    for (Point& corner : box) corner = placement.to_picture(corner);
    // Read from the top down; the direction model puts right those that run upwards.
    if (height_of(box) >= kVerticalRatio * width_of(box)) box = starting_at(box, 1);
  }
  constexpr float kLeastPixels = 4;
  std::erase_if(boxes, [](const Quad& box) {
    return std::min(width_of(box), height_of(box)) < kLeastPixels;
  });
  return boxes;
}

/// At the picture's resolution, or the recogniser's where that is lower.
Image cut_out(const Image& image, Quad box, int line_height) {
  // A box often ends within its first or last letter.
  const Point extra = (box[1] - box[0]) * (height_of(box) / width_of(box) / 8);
  box = {box[0] - extra, box[1] + extra, box[2] + extra, box[3] - extra};
  const float scale = std::min(static_cast<float>(line_height) / height_of(box), 1.0F);
  const auto scaled = [&](float side) {
    return std::max(static_cast<int>(std::lround(side * scale)), 1);
  };
  return own_image(straightened(image, box, {scaled(width_of(box)), scaled(height_of(box))}).rgb());
}

Placement place_for_direction(Size line, const Framing& framing) {
  if (framing.fit != Fit::kCorner) return place(line, framing);
  const auto [width, height] = framing.size;
  const Size resized = {static_cast<int>(std::ceil(1.0 * height * line.width / line.height)),
                        height};
  // PaddleOCR squeezes a long line into the input, where its letters blur. Its middle is enough.
  return {line, resized, framing.size, std::min((width - resized.width) / 2, 0)};
}

/// The indices of the lines that look upside down.
std::vector<size_t> find_upside_down(ReaderState& state, std::span<const Image> lines) {
  std::vector<Placement> placements;
  for (const Image& line : lines) {
    placements.push_back(place_for_direction(size_of(line), state.direction->framing()));
  }
  std::vector<size_t> found;
  for (size_t first = 0; first < lines.size(); first += state.direction_batch) {
    const size_t count = std::min(state.direction_batch, lines.size() - first);
    const Tensor& scores = state.direction->run(lines.subspan(first, count),
                                                std::span(placements).subspan(first, count))[0];
    require(scores.shape().rank() == 2 && scores.shape()[1] == 2 &&
                scores.shape()[0] >= static_cast<int64_t>(count),
            "expected scores for 0 and 180 degrees from the cls model, found {}", scores.shape());
    check_is_number(scores.values<float>());
    for (size_t i = 0; i < count; ++i) {
      std::array pair = {scores.values<float>()[2 * i], scores.values<float>()[2 * i + 1]};
      activate(state.direction_activation, pair);
      if (pair[state.turned_class] > state.turn_threshold) found.push_back(first + i);
    }
  }
  return found;
}

/// A few characters can read well both ways, as 6 and 9 do. A whole line does not: on three pages
/// of bench/ocr.py turned upside down, the best scored 0.63.
bool reads_well(const TextLine& line) {
  return line.score >= 0.9F && code_points(line.text).value_or(U"").size() >= 12;
}

/// The direction model is sometimes sure and wrong, so the recogniser has the last word.
void turn_upright(ReaderState& state, std::span<const Image> crops, std::vector<TextLine>& lines) {
  std::vector<size_t> doubtful;
  std::vector<Image> doubtful_crops;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (reads_well(lines[i])) continue;
    doubtful.push_back(i);
    doubtful_crops.push_back(crops[i]);
  }
  std::vector<size_t> suspects = find_upside_down(state, doubtful_crops);
  for (size_t& index : suspects) index = doubtful[index];
  std::vector<Image> turned;
  for (const size_t index : suspects) turned.push_back(crops[index].rotated(180));
  const std::vector<Reading> readings = state.line_reader->read(turned);
  for (size_t i = 0; i < suspects.size(); ++i) {
    TextLine& line = lines[suspects[i]];
    if (readings[i].score <= line.score) continue;
    line = {readings[i].text, readings[i].score, starting_at(line.corners, 2)};
  }
}

}  // namespace

TextReader::TextReader(const OcrModels& models, const Settings& settings, const Options& options)
    : Task(open_reader(models, settings, options)) {}

std::vector<TextLine> TextReader::read(const Image& image) {
  auto& self = static_cast<ReaderState&>(state());
  const Image page = image.layout().source ? own_image(image.rgb()) : image;
  const std::vector<Quad> boxes = find_lines(self, page);
  std::vector<Image> crops;
  for (const Quad& box : boxes)
    crops.push_back(cut_out(page, box, self.line_reader->line_height()));

  std::vector<TextLine> lines;
  for (Reading& reading : self.line_reader->read(crops)) {
    lines.push_back({std::move(reading.text), reading.score, boxes[lines.size()]});
  }
  if (self.direction != nullptr) turn_upright(self, crops, lines);
  std::erase_if(lines, [&](const TextLine& line) {
    return line.text.empty() || line.score < self.least_score;
  });
  sort_for_reading(lines);
  for (TextLine& line : lines) {
    for (Point& corner : line.corners) corner = clamp_to(corner, size_of(page));
  }
  return lines;
}

}  // namespace skiff::vision
