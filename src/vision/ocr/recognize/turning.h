// Which way each line runs.
//
// A box does not tell its text's top from its bottom, but the recogniser does: upside down, a line
// gives a few unsure letters. So a sample of long lines decides for the page, short lines follow
// the page, and only a line that then reads poorly is tried the other ways.
#pragma once

#include "vision/ocr/recognize/line_reader.h"

namespace skiff::vision {

/// The model that tells whether a line is upside down. It only adds lines to try both ways.
class DirectionClassifier {
 public:
  /// Adds the model and its settings to the task.
  DirectionClassifier(Task::State& task, const Model& model, const Settings& given,
                      const Options& options);

  /// For each line.
  std::vector<bool> look_upside_down(const Image& page, std::span<const LineBox> lines) const;

 private:
  ModelRunner* runner_;
  float threshold_;
  Activation activation_;
  size_t turned_class_ = 1;
  size_t batch_;
};

/// Skims each line the right way up. `classifier` may be null.
std::vector<DraftLine> skim_upright(const Image& page, std::vector<LineBox> boxes,
                                    LineReader& reader, const DirectionClassifier* classifier);

}  // namespace skiff::vision
