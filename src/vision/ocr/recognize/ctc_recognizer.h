// Runs a CTC model on stretches of lines.
//
// A stretch comes to one of a few widths, and shares a batch only with others of that width. Little
// work goes on padding, plans are reused, and no line's text depends on its neighbours. A line is
// too small to keep several threads busy, so each thread takes whole lines.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "vision/model_runner.h"
#include "vision/ocr/box.h"
#include "vision/ocr/recognize/reading.h"
#include "vision/scores.h"

namespace skiff::vision {

/// How a line is shown to the model, in pixels.
struct LineScale {
  int height = 0;
  float pitch = 0;   ///< the width for each height of the line's box
  int padding = 0;   ///< the least after its end. With none, it is stretched to fill the input
  float margin = 0;  ///< shown above and below the box, as a share of its height
};

/// A part of a line, between two places as LineBox counts them.
struct Stretch {
  LineBox line;
  float from = 0;
  float to = 0;
  LineScale scale = {};
};

class CtcRecognizer {
 public:
  /// Throws Error without a dictionary, or with one that does not fit the model.
  CtcRecognizer(ModelRunner& runner, LayeredConfig& config, const Options& options);

  int line_height() const { return runner_.resize_config().size.height; }
  /// Of a class that a reading has.
  const std::string& character(int index) const { return characters_[index]; }
  std::vector<LineReading> read(const Image& page, std::span<const Stretch> stretches);

 private:
  struct Window;
  using Batch = std::vector<Window*>;

  void fit_characters(int64_t classes);
  void cut_into_windows(size_t owner, const Stretch& stretch, std::vector<Window>& windows) const;
  std::vector<Batch> batches_of(std::vector<Window>& windows) const;
  void run_batch(ModelRunner& runner, const Image& page, const Batch& batch) const;
  void run_batches(const Image& page, const std::vector<Batch>& batches);

  ModelRunner& runner_;
  std::deque<ModelRunner> workers_;  ///< made when first needed
  int threads_;
  ClassNames dictionary_;
  std::optional<bool> adds_space_;
  std::vector<std::string> characters_;  ///< of each class
  Activation activation_;
  size_t batch_;
};

}  // namespace skiff::vision
