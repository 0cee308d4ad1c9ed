// OCR with PP-OCR's networks: find the lines, straighten them, turn them upright, read them.
#include "skiff/vision/text_reader.h"

#include <algorithm>

#include "vision/image/storage.h"
#include "vision/ocr/ctc_recognizer.h"
#include "vision/ocr/reading_order.h"
#include "vision/ocr/roles.h"
#include "vision/ocr/text_boxes.h"
#include "vision/task.h"

namespace skiff::vision {
namespace {

/// A box this much taller than wide holds a vertical line.
constexpr float kVerticalRatio = 1.5F;

/// A GPU needs several lines at once to be busy. On a CPU they only push each other out of the
/// cache.
void set_default_batch(LayeredConfig& config, const Options& options) {
  config.set_source("default", LayeredConfig::Origin::kDefault);
  if (!config.has("batch")) config.set("batch", options.device.starts_with("opencl") ? "8" : "1");
}

/// The model that tells whether a line is upside down.
struct DirectionClassifier {
  ModelRunner* runner = nullptr;  ///< null without one
  float threshold = 0;
  Activation activation = Activation::kNone;
  size_t turned_class = 1;
  size_t batch = 0;
};

struct ReaderState : Task::State {
  ReaderState(const OcrModels& models, const Settings& given, const Options& options) {
    within("the det model", [&] { open_det(models.det, given, options); });
    within("the rec model", [&] { open_rec(models.rec, given, options); });
    if (models.cls) within("the cls model", [&] { open_cls(*models.cls, given, options); });
    check_all_used(given, settings);
  }

  void open_det(const Model& model, const Settings& given, const Options& options) {
    const std::optional<Shape>& shape = model.outputs()[0].shape;
    require(!shape || shape->rank() == 4, "expected a map of probabilities, found {}",
            describe_outputs(model));
    LayeredConfig config = add_model(model, kOcrDetRole, given, options);
    box_config = {static_cast<float>(config.real("threshold")),
                  static_cast<float>(config.real("box-threshold")),
                  static_cast<float>(config.real("unclip")), config.choice<bool>("dilate")};
    record(config);
  }

  void open_rec(const Model& model, const Settings& given, const Options& options) {
    LayeredConfig config = add_model(model, kOcrRecRole, given, options);
    set_default_batch(config, options);
    recognizer.emplace(runners.back(), config);
    least_score = static_cast<float>(config.real("threshold"));
    record(config);
  }

  void open_cls(const Model& model, const Settings& given, const Options& options) {
    const PictureInput input = find_picture_input(model);
    LayeredConfig config =
        add_model(model, ocr_cls_role(input.height == 80 && input.width == 160), given, options);
    set_default_batch(config, options);
    if (!gives_exact_size(runners.back().resize_config().fit))
      config.reject("fit", "one with a fixed size");
    direction = {&runners.back(), static_cast<float>(config.real("threshold")),
                 read_activation(config, model, Activation::kSoftmax)};
    Labels angles(config.names("labels"));
    angles.fit(2);
    if (angles[0].find("180") != std::string::npos) direction.turned_class = 0;
    direction.batch = input.batch > 0 ? input.batch : config.integer("batch");
    record(config);
  }

  TextBoxConfig box_config;
  std::optional<CtcRecognizer> recognizer;
  float least_score = 0;
  DirectionClassifier direction;
};

/// The detector breaks up a line that fills a strip from edge to edge, so a strip gets margins.
ResizeGeometry det_geometry(Size picture, const ResizeConfig& resize) {
  constexpr int kThinnest = 64;
  ResizeGeometry geometry = resize_geometry(picture, resize);
  const auto widen = [&](int& side, int& offset) {
    if (gives_exact_size(resize.fit) || side > kThinnest) return;
    side += resize.multiple;
    offset += resize.multiple / 2;
  };
  widen(geometry.input.width, geometry.left);
  widen(geometry.input.height, geometry.top);
  return geometry;
}

std::vector<Quad> find_lines(ReaderState& state, const Image& image) {
  ModelRunner& runner = state.runners.front();
  const ResizeGeometry geometry = det_geometry(size_of(image), runner.resize_config());
  const Tensor& map = runner.run(image, geometry)[0];
  const Shape& shape = map.shape();
  require(shape.rank() == 4 && shape[2] == geometry.input.height &&
              shape[3] == geometry.input.width && map.elements() > 0,
          "expected a map of {} probabilities from the det model, found {}", geometry.input, shape);
  check_no_nan(map.values<float>());
  require(are_probabilities(map.values<float>()),
          "expected probabilities from the det model; export it with its last sigmoid");
  std::vector<Quad> boxes = find_text_boxes(map.values<float>(), geometry.input, state.box_config);
  for (Quad& box : boxes) {
    for (Point& corner : box) corner = geometry.to_picture(corner);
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

ResizeGeometry cls_geometry(Size line, const ResizeConfig& resize) {
  if (resize.fit != Fit::kCorner) return resize_geometry(line, resize);
  const auto [width, height] = resize.size;
  const Size resized = {static_cast<int>(std::ceil(1.0 * height * line.width / line.height)),
                        height};
  // PaddleOCR squeezes a long line into the input, where its letters blur. Its middle is enough.
  return {line, resized, resize.size, std::min((width - resized.width) / 2, 0)};
}

/// The indices of the lines that look upside down.
std::vector<size_t> find_upside_down(const DirectionClassifier& direction,
                                     std::span<const Image> lines) {
  std::vector<ResizeGeometry> geometries;
  for (const Image& line : lines) {
    geometries.push_back(cls_geometry(size_of(line), direction.runner->resize_config()));
  }
  std::vector<size_t> found;
  for (size_t first = 0; first < lines.size(); first += direction.batch) {
    const size_t count = std::min(direction.batch, lines.size() - first);
    const Tensor& scores = direction.runner->run(lines.subspan(first, count),
                                                 std::span(geometries).subspan(first, count))[0];
    require(scores.shape().rank() == 2 && scores.shape()[1] == 2 &&
                scores.shape()[0] >= static_cast<int64_t>(count),
            "expected scores for 0 and 180 degrees from the cls model, found {}", scores.shape());
    check_no_nan(scores.values<float>());
    for (size_t i = 0; i < count; ++i) {
      std::array pair = {scores.values<float>()[2 * i], scores.values<float>()[2 * i + 1]};
      activate(direction.activation, pair);
      if (pair[direction.turned_class] > direction.threshold) found.push_back(first + i);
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
  std::vector<size_t> suspects = find_upside_down(state.direction, doubtful_crops);
  for (size_t& index : suspects) index = doubtful[index];
  std::vector<Image> turned;
  for (const size_t index : suspects) turned.push_back(crops[index].rotated(180));
  const std::vector<RecognizedText> readings = state.recognizer->read(turned);
  for (size_t i = 0; i < suspects.size(); ++i) {
    TextLine& line = lines[suspects[i]];
    if (readings[i].score <= line.score) continue;
    line = {readings[i].text, readings[i].score, starting_at(line.corners, 2)};
  }
}

}  // namespace

TextReader::TextReader(const OcrModels& models, const Settings& settings, const Options& options)
    : Task(std::make_unique<ReaderState>(models, settings, options)) {}

std::vector<TextLine> TextReader::read(const Image& image) {
  auto& self = static_cast<ReaderState&>(state());
  const Image page = image.storage().source ? own_image(image.rgb()) : image;
  const std::vector<Quad> boxes = find_lines(self, page);
  std::vector<Image> crops;
  for (const Quad& box : boxes) crops.push_back(cut_out(page, box, self.recognizer->line_height()));

  std::vector<TextLine> lines;
  for (RecognizedText& reading : self.recognizer->read(crops)) {
    lines.push_back({std::move(reading.text), reading.score, boxes[lines.size()]});
  }
  if (self.direction.runner != nullptr) turn_upright(self, crops, lines);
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
