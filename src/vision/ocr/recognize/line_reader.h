// Reads lines: first all of them quickly, and then with care wherever that left a doubt.
//
// Nearly all of a page's time goes on the recogniser, in proportion to its input's pixels. Those of
// PP-OCRv4 and later read most print as well at half their height and a little narrower. Where
// they do not, they hesitate between two classes, and those few words are read again at full size.
// A model that takes only one height reads everything at full size, once.
#pragma once

#include <optional>

#include "skiff/vision/text_reader.h"
#include "vision/ocr/recognize/ctc_recognizer.h"
#include "vision/task.h"

namespace skiff::vision {

/// A line while it is being read.
struct DraftLine {
  LineBox box;
  LineReading reading;
};

/// Gives "batch" its default for the device.
void set_default_batch(LayeredConfig& config, const Options& options);

class LineReader {
 public:
  /// Adds the model and its settings to the task.
  LineReader(Task::State& task, const Model& model, const Settings& given, const Options& options);

  std::vector<DraftLine> skim(const Image& page, std::span<const LineBox> boxes);
  /// Settles the doubts that skimming left.
  void review(const Image& page, std::span<DraftLine> lines);

  /// How much a reading shows that its line was the right way up: it grows with each sure letter.
  float evidence(const LineReading& reading) const;
  /// With their words, in logical order. A line below the threshold has no text.
  std::vector<TextLine> spell(std::span<const DraftLine> lines) const;

 private:
  std::optional<CtcRecognizer> recognizer_;
  bool skims_ = false;
  float least_score_ = 0;
};

}  // namespace skiff::vision
