// Reads straightened lines of text with a CTC model.
//
// A line is padded only to the next of a few widths, and shares a batch only with lines of that
// width. Little work goes on padding, plans are reused, and no line's text depends on its
// neighbours.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "vision/activation.h"
#include "vision/stage.h"

namespace skiff::vision {

struct Reading {
  std::string text;
  float score = 0;
};

class LineReader {
 public:
  /// Throws Error without a dictionary, or with one that does not fit the model.
  explicit LineReader(Stage& stage);

  int line_height() const { return stage_.framing().size.height; }
  std::vector<Reading> read(std::span<const Image> lines);

 private:
  /// The likeliest class at one step along a line.
  struct Step {
    int64_t column;  ///< in the resized line
    int index;
    float probability;
  };
  struct Window;

  void fit_characters(int64_t classes);
  float probability_of(std::span<const float> scores, size_t index) const;
  void cut_into_windows(size_t line, Size size, std::vector<Window>& windows) const;
  void run_batch(std::span<const Image> lines, std::span<Window* const> batch);
  static void append_at_gap(std::vector<Step>& steps, const std::vector<Step>& next);
  Reading collapse(const std::vector<Step>& steps) const;

  Stage& stage_;
  Names dictionary_;
  std::optional<bool> adds_space_;
  std::vector<std::string> characters_;  ///< of each class
  Activation activation_;
  size_t batch_;
};

}  // namespace skiff::vision
