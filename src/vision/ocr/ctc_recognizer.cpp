#include "vision/ocr/ctc_recognizer.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/math.h"
#include "vision/image/float4.h"
#include "vision/ocr/dictionary.h"

namespace skiff::vision {
namespace {

/// A line that is longer than this many heights is read in overlapping windows: attention costs the
/// square of the width, and LSTMs start to drop letters.
constexpr int kMaxAspect = 48;

/// Multiples of 32, in steps of at most an eighth.
int padded_width(int width) {
  int step = 32;
  while (step * 16 < width) step *= 2;
  return static_cast<int>(round_up(width, step));
}

size_t index_of_largest(std::span<const float> values) {
  Float4 maxima[2] = {Float4{} + values[0], Float4{} + values[0]};
  size_t i = 0;
  for (; i + 8 <= values.size(); i += 8) {
    maxima[0] = max4(maxima[0], load4(&values[i]));
    maxima[1] = max4(maxima[1], load4(&values[i + 4]));
  }
  const Float4 both = max4(maxima[0], maxima[1]);
  float largest = std::max({both[0], both[1], both[2], both[3]});
  for (; i < values.size(); ++i) largest = std::max(largest, values[i]);
  // Most steps are blanks, which come first, so this search is short. A NaN stops it too.
  i = 0;
  while (values[i] < largest) ++i;
  return i;
}

}  // namespace

/// The part of a line that one run of the model sees.
struct CtcRecognizer::Window {
  size_t line;
  ResizeGeometry geometry;
  std::vector<Timestep> steps;
};

CtcRecognizer::CtcRecognizer(ModelRunner& runner, LayeredConfig& config)
    : runner_(runner),
      dictionary_(config.names("dict")),
      activation_(read_activation(config, runner.predictor().model(), Activation::kSoftmax)),
      batch_(runner.input().batch > 0 ? runner.input().batch : config.integer("batch")) {
  const Model& model = runner.predictor().model();
  const std::optional<Shape>& shape = model.outputs()[0].shape;
  require(!shape || shape->rank() == 3,
          "expected [batch, steps, characters] from the recogniser, found {}",
          describe_outputs(model));
  require(!dictionary_.entries.empty(),
          "the recogniser brings no dictionary; set dict to its file");
  if (config.has("space")) adds_space_ = config.choice<bool>("space");
  if (shape && shape->back() != kFree) fit_characters(shape->back());
}

void CtcRecognizer::fit_characters(int64_t classes) {
  if (characters_.empty() || std::ssize(characters_) != classes) {
    characters_ = fit_dictionary(dictionary_, classes, adds_space_);
  }
}

float CtcRecognizer::probability_of(std::span<const float> scores, size_t index) const {
  if (activation_ == Activation::kNone || index == 0) return scores[index];  // a blank's is unused
  std::vector<float> probabilities(scores.begin(), scores.end());
  activate(activation_, probabilities);
  return probabilities[index];
}

void CtcRecognizer::cut_into_windows(size_t line, Size size, std::vector<Window>& windows) const {
  const int height = line_height();
  const Size resized = {static_cast<int>(std::ceil(1.0 * height * size.width / size.height)),
                        height};
  const bool is_fixed = runner_.input().width != kFree;
  const int widest = is_fixed ? runner_.resize_config().size.width : kMaxAspect * height;
  const int overlap = std::min(4 * height, widest / 2);
  for (int start = 0;; start += widest - overlap) {
    // A last window that held mostly padding would invent characters.
    if (is_fixed) start = std::min(start, std::max(resized.width - widest, 0));
    const int rest = resized.width - start;
    // The models were trained on padded lines, and lose spaces and commas from those without any.
    const int width = is_fixed || rest > widest ? widest : padded_width(rest + 2 * height);
    windows.push_back({line, {size, resized, {width, height}, -start}});
    if (rest <= widest) return;
  }
}

/// Two windows may place one character a step apart, and a seam between those steps would double or
/// lose it. So the seam goes where both see the widest gap, in the middle half of their overlap.
void CtcRecognizer::append_at_gap(std::vector<Timestep>& steps, const std::vector<Timestep>& next) {
  if (steps.empty() || next.empty()) {
    steps.insert(steps.end(), next.begin(), next.end());
    return;
  }
  const int64_t first = next.front().column;
  const int64_t quarter = (steps.back().column - first) / 4;
  std::vector<int64_t> characters;
  for (const std::vector<Timestep>* window : {&std::as_const(steps), &next}) {
    for (const Timestep& step : *window) {
      if (step.index != 0 && step.column >= first) characters.push_back(step.column);
    }
  }
  int64_t seam = first;
  int64_t widest_gap = -1;
  for (int64_t column = first + quarter; column <= first + 3 * quarter; ++column) {
    int64_t gap = INT64_MAX;
    for (const int64_t character : characters) gap = std::min(gap, std::abs(character - column));
    if (gap > widest_gap) seam = column;
    widest_gap = std::max(widest_gap, gap);
  }
  std::erase_if(steps, [&](const Timestep& step) { return step.column >= seam; });
  for (const Timestep& step : next) {
    if (step.column >= seam) steps.push_back(step);
  }
}

void CtcRecognizer::run_batch(std::span<const Image> lines, std::span<Window* const> batch) {
  std::vector<Image> images;
  std::vector<ResizeGeometry> geometries;
  for (const Window* window : batch) {
    images.push_back(lines[window->line]);
    geometries.push_back(window->geometry);
  }
  const Tensor& output = runner_.run(images, geometries)[0];
  const Shape& shape = output.shape();
  require(shape.rank() == 3 && shape[0] >= static_cast<int64_t>(batch.size()),
          "expected [batch, steps, characters] from the recogniser, found {}", shape);
  fit_characters(shape[2]);
  std::span<const float> rest = output.values<float>();
  for (Window* window : batch) {
    for (int64_t step = 0; step < shape[1]; ++step, rest = rest.subspan(shape[2])) {
      const int64_t column = (2 * step + 1) * window->geometry.input.width / (2 * shape[1]);
      const size_t best = index_of_largest(rest.first(shape[2]));
      check_no_nan(rest.subspan(best, 1));
      window->steps.push_back({column - window->geometry.left, static_cast<int>(best),
                               probability_of(rest.first(shape[2]), best)});
    }
  }
}

/// Greedy CTC: a run of one class is one character, and blanks only separate runs.
RecognizedText CtcRecognizer::collapse(const std::vector<Timestep>& steps) const {
  RecognizedText reading;
  int characters = 0;
  int previous = 0;
  for (const auto [column, index, probability] : steps) {
    if (index != 0 && index != previous) {
      reading.text += characters_[index];
      reading.score += probability;
      ++characters;
    }
    previous = index;
  }
  return {std::string(trim(reading.text)),
          reading.score / static_cast<float>(std::max(characters, 1))};
}

std::vector<RecognizedText> CtcRecognizer::read(std::span<const Image> lines) {
  std::vector<Window> windows;
  for (size_t i = 0; i < lines.size(); ++i) cut_into_windows(i, size_of(lines[i]), windows);
  std::map<int, std::vector<Window*>> by_width;
  for (Window& window : windows) by_width[window.geometry.input.width].push_back(&window);
  for (const auto& [width, group] : by_width) {
    for (size_t first = 0; first < group.size(); first += batch_) {
      run_batch(lines, std::span(group).subspan(first, std::min(batch_, group.size() - first)));
    }
  }

  std::vector<std::vector<Timestep>> steps(lines.size());
  for (const Window& window : windows) append_at_gap(steps[window.line], window.steps);
  std::vector<RecognizedText> readings;
  for (const std::vector<Timestep>& line : steps) readings.push_back(collapse(line));
  return readings;
}

}  // namespace skiff::vision
