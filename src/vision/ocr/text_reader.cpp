// OCR with PP-OCR's networks: find the lines, turn them upright, read them, and put them in order.
#include "skiff/vision/text_reader.h"

#include "vision/image/storage.h"
#include "vision/ocr/detect/line_finder.h"
#include "vision/ocr/detect/line_ink.h"
#include "vision/ocr/layout/reading_order.h"
#include "vision/ocr/recognize/turning.h"

namespace skiff::vision {
namespace {

struct OcrState : Task::State {
  OcrState(const Model* det, const Model* rec, const Model* cls, const Settings& given,
           const Options& options) {
    const auto open = [&](const char* name, const Model* model, auto& stage) {
      if (model != nullptr) within(name, [&] { stage.emplace(*this, *model, given, options); });
    };
    open("the det model", det, finder);
    open("the rec model", rec, reader);
    open("the cls model", cls, classifier);
    check_all_used(given, settings);
  }

  std::optional<LineFinder> finder;
  std::optional<LineReader> reader;
  std::optional<DirectionClassifier> classifier;
};

/// A page is sampled many times, which is fast only where its pixels lie in rows.
Image with_packed_pixels(const Image& image) {
  return image.storage().is_packed() ? image : own_image(image.rgb());
}

std::vector<LineBox> boxes_of(const std::vector<TextBox>& found) {
  std::vector<LineBox> boxes;
  for (const TextBox& line : found) boxes.push_back(line.box);
  return boxes;
}

std::vector<TextLine> read_boxes(OcrState& state, const Image& page, std::vector<LineBox> boxes) {
  std::vector<DraftLine> lines = skim_upright(page, std::move(boxes), *state.reader,
                                              state.classifier ? &*state.classifier : nullptr);
  state.reader->review(page, lines);
  return state.reader->spell(lines);
}

void keep_within(Size picture, std::span<TextLine> lines) {
  for (TextLine& line : lines) {
    for (Point& corner : line.corners) corner = clamp_to(corner, picture);
    for (TextWord& word : line.words) {
      for (Point& corner : word.corners) corner = clamp_to(corner, picture);
    }
  }
}

}  // namespace

TextReader::TextReader(const OcrModels& models, const Settings& settings, const Options& options)
    : Task(std::make_unique<OcrState>(&models.det, &models.rec, models.cls ? &*models.cls : nullptr,
                                      settings, options)) {}

std::vector<TextLine> TextReader::read(const Image& image) {
  auto& self = static_cast<OcrState&>(state());
  const Image page = with_packed_pixels(image);
  std::vector<TextLine> lines = read_boxes(self, page, boxes_of(self.finder->find(page)));
  std::erase_if(lines, [](const TextLine& line) { return line.text.empty(); });
  sort_for_reading(lines);
  keep_within(size_of(page), lines);
  return lines;
}

TextDetector::TextDetector(const Model& det, const Settings& settings, const Options& options)
    : Task(std::make_unique<OcrState>(&det, nullptr, nullptr, settings, options)) {}

std::vector<TextLine> TextDetector::detect(const Image& image) {
  auto& self = static_cast<OcrState&>(state());
  std::vector<TextLine> lines;
  for (const TextBox& found : self.finder->find(with_packed_pixels(image))) {
    lines.push_back({"", found.score, found.box.corners()});
  }
  sort_for_reading(lines);
  keep_within(size_of(image), lines);
  return lines;
}

TextRecognizer::TextRecognizer(const Model& rec, const Settings& settings, const Options& options)
    : Task(std::make_unique<OcrState>(nullptr, &rec, nullptr, settings, options)) {}

TextLine TextRecognizer::recognize(const Image& image) {
  const Bounds whole = Bounds::of(size_of(image));
  const Image page = with_packed_pixels(image);
  LineBox box = {whole.centre(), {1, 0}, whole.width(), whole.height()};
  if (box.aspect() < 1 / kTallestLetter) box = box.turned(1);
  std::vector<TextLine> lines =
      read_boxes(static_cast<OcrState&>(state()), page, {fitted_to_ink(page, box)});
  keep_within(size_of(image), lines);
  return std::move(lines[0]);
}

}  // namespace skiff::vision
