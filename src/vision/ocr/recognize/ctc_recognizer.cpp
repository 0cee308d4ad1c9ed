#include "vision/ocr/recognize/ctc_recognizer.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "base/math.h"
#include "skiff/threads.h"
#include "vision/ocr/ground.h"
#include "vision/ocr/recognize/dictionary.h"

namespace skiff::vision {
namespace {

/// A line that is longer than this many heights is read in overlapping windows: attention costs the
/// square of the width, and LSTMs start to drop letters.
constexpr float kMaxAspect = 48;

/// Each has plans and activations of its own.
constexpr size_t kMostWorkers = 8;

/// Widths are multiples of 16, in steps of at most an eighth.
int width_step(float width) {
  int step = 16;
  while (static_cast<float>(step) * 16 < width) step *= 2;
  return step;
}

}  // namespace

/// What one run of the model sees of a stretch.
struct CtcRecognizer::Window {
  size_t owner;
  Stretch part;
  Size resized;
  Size input;
  LineReading reading = {};
  int64_t classes = 0;
};

CtcRecognizer::CtcRecognizer(ModelRunner& runner, LayeredConfig& config, const Options& options)
    : runner_(runner),
      threads_(options.device == "cpu" ? thread_count(options) : 1),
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

void CtcRecognizer::cut_into_windows(size_t owner, const Stretch& stretch,
                                     std::vector<Window>& windows) const {
  const LineScale& scale = stretch.scale;
  const int fixed_width = runner_.input().width == kFree ? 0 : runner_.resize_config().size.width;
  const float longest =
      fixed_width > 0 ? static_cast<float>(fixed_width) / scale.pitch : kMaxAspect;
  const float overlap = std::min(4.0F, longest / 2);
  const float whole = stretch.to - stretch.from;
  const float count = std::max(std::ceil((whole - overlap) / (longest - overlap)), 1.0F);
  // A window of fixed width is filled: one that held mostly padding would invent characters.
  const float each =
      fixed_width > 0 ? std::min(whole, longest) : (whole + (count - 1) * overlap) / count;

  const float pixels = std::max(each * scale.pitch, 1.0F);
  int width = static_cast<int>(std::lround(pixels));
  int input = fixed_width;
  if (fixed_width == 0 && scale.padding == 0) {
    input = width = std::max(round_side(pixels, width_step(pixels), Rounding::kNearest), 32);
  } else if (fixed_width == 0) {
    input = static_cast<int>(round_up(width + scale.padding, std::max(width_step(pixels), 32)));
  }
  for (int i = 0; i < static_cast<int>(count); ++i) {
    const float from =
        stretch.from + (i == 0 ? 0 : (whole - each) * static_cast<float>(i) / (count - 1));
    windows.push_back({owner,
                       {stretch.line, from, from + each, scale},
                       {width, scale.height},
                       {input, scale.height}});
  }
}

/// The widest come first, so that the threads finish together.
std::vector<CtcRecognizer::Batch> CtcRecognizer::batches_of(std::vector<Window>& windows) const {
  Batch sorted;
  for (Window& window : windows) sorted.push_back(&window);
  std::ranges::stable_sort(sorted, std::greater(), [](Window* one) { return one->input.width; });
  std::vector<Batch> batches;
  for (Window* window : sorted) {
    const bool joins = !batches.empty() && batches.back().size() < batch_ &&
                       batches.back()[0]->input == window->input;
    (joins ? batches.back() : batches.emplace_back()).push_back(window);
  }
  return batches;
}

void CtcRecognizer::run_batch(ModelRunner& runner, const Image& page, const Batch& batch) const {
  std::vector<Image> images;
  std::vector<ResizeGeometry> geometries;
  for (const Window* window : batch) {
    const Stretch& part = window->part;
    const LineBox shown = part.line.part(part.from, part.to).grown(0, part.scale.margin);
    images.push_back(cut_out(page, shown, window->resized));
    geometries.push_back({size_of(images.back()), window->resized, window->input});
  }
  const Tensor& output = runner.run(images, geometries)[0];
  const Shape& shape = output.shape();
  require(shape.rank() == 3 && shape[0] >= std::ssize(batch) && shape[2] > 0,
          "expected [batch, steps, characters] from the recogniser, found {}", shape);
  std::span<const float> rest = output.values<float>();
  const bool has_space = !characters_.empty() && characters_.back() == " ";
  const int space = has_space ? static_cast<int>(characters_.size()) - 1 : -1;
  std::vector<float> activated;
  for (Window* window : batch) {
    const float step_length = (window->part.to - window->part.from) *
                              static_cast<float>(window->input.width) /
                              static_cast<float>(window->resized.width * shape[1]);
    std::vector<Timestep> steps;
    for (int64_t step = 0; step < shape[1]; ++step, rest = rest.subspan(shape[2])) {
      std::span<const float> scores = rest.first(shape[2]);
      if (activation_ != Activation::kNone) {
        activated.assign(scores.begin(), scores.end());
        activate(activation_, activated);
        scores = activated;
      }
      const float place = window->part.from + (static_cast<float>(step) + 0.5F) * step_length;
      check_no_nan({&steps.emplace_back(timestep_of(scores, place)).probability, 1});
    }
    window->reading = LineReading::of(steps, space);
    window->classes = shape[2];
  }
}

void CtcRecognizer::run_batches(const Image& page, const std::vector<Batch>& batches) {
  std::atomic<size_t> next = 0;
  const auto work = [&](ModelRunner& runner) {
    for (size_t i = next++; i < batches.size(); i = next++) run_batch(runner, page, batches[i]);
  };
  const size_t most = std::min<size_t>(threads_, kMostWorkers);
  if (most == 1 || 2 * batches.size() <= most) return work(runner_);

  const size_t count = std::min(most, batches.size());
  while (workers_.size() < count) workers_.emplace_back(runner_, threads_ / static_cast<int>(most));
  std::vector<std::future<void>> others;  // which wait for their threads, also after an error
  for (size_t i = 1; i < count; ++i) {
    others.push_back(std::async(std::launch::async, work, std::ref(workers_[i])));
  }
  work(workers_[0]);
  for (std::future<void>& other : others) other.get();
}

std::vector<LineReading> CtcRecognizer::read(const Image& page,
                                             std::span<const Stretch> stretches) {
  std::vector<Window> windows;
  for (size_t i = 0; i < stretches.size(); ++i) cut_into_windows(i, stretches[i], windows);
  run_batches(page, batches_of(windows));

  std::vector<LineReading> readings;
  float end = 0;
  for (Window& window : windows) {
    fit_characters(window.classes);
    if (window.owner == readings.size()) {
      readings.push_back(std::move(window.reading));
    } else {  // in the middle half of the overlap, away from letters that were cut
      const float quarter = (end - window.part.from) / 4;
      readings.back() =
          joined(readings.back(), window.reading, window.part.from + quarter, end - quarter);
    }
    end = window.part.to;
  }
  return readings;
}

}  // namespace skiff::vision
