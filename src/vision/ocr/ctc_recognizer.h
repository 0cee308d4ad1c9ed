// Reads straightened lines of text with a CTC model.
//
// A line is padded only to the next of a few widths, and shares a batch only with lines of that
// width. Little work goes on padding, plans are reused, and no line's text depends on its
// neighbours.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "vision/model_runner.h"
#include "vision/scores.h"

namespace skiff::vision {

struct RecognizedText {
  std::string text;
  float score = 0;
};

class CtcRecognizer {
 public:
  /// Throws Error without a dictionary, or with one that does not fit the model.
  CtcRecognizer(ModelRunner& runner, LayeredConfig& config);

  int line_height() const { return runner_.resize_config().size.height; }
  std::vector<RecognizedText> read(std::span<const Image> lines);

 private:
  /// The likeliest class at one step along a line.
  struct Timestep {
    int64_t column;  ///< in the resized line
    int index;
    float probability;
  };
  struct Window;

  void fit_characters(int64_t classes);
  float probability_of(std::span<const float> scores, size_t index) const;
  void cut_into_windows(size_t line, Size size, std::vector<Window>& windows) const;
  void run_batch(std::span<const Image> lines, std::span<Window* const> batch);
  static void append_at_gap(std::vector<Timestep>& steps, const std::vector<Timestep>& next);
  RecognizedText collapse(const std::vector<Timestep>& steps) const;

  ModelRunner& runner_;
  ClassNames dictionary_;
  std::optional<bool> adds_space_;
  std::vector<std::string> characters_;  ///< of each class
  Activation activation_;
  size_t batch_;
};

}  // namespace skiff::vision
