// Classification: the likeliest classes of a whole picture.
#include <algorithm>
#include <numeric>

#include "base/convert.h"
#include "vision/task.h"

namespace skiff::vision {
namespace {

std::unique_ptr<Task::State> open_classifier(const Model& model, const Settings& given,
                                             const Options& options) {
  require(model.outputs().size() == 1, "a classifier has one output, but this model has {}",
          describe_outputs(model));
  auto state = make_state(model, {.preset = "imagenet"}, given, options);
  state->settle(given);
  return state;
}

/// Scores that are not already probabilities are logits.
void to_probabilities(std::vector<double>& scores) {
  const auto [least, most] = std::minmax_element(scores.begin(), scores.end());
  constexpr double kRounding = 1e-3;  // of a softmax in half precision
  if (*least >= 0 && *most <= 1 + kRounding) return;
  if (scores.size() == 1) {
    scores[0] = 1 / (1 + std::exp(-scores[0]));
    return;
  }
  const double largest = *most;
  double total = 0;
  for (double& score : scores) total += score = std::exp(score - largest);
  for (double& score : scores) score /= total;
}

}  // namespace

Classifier::Classifier(const Model& model, const Settings& settings, const Options& options)
    : Task(open_classifier(model, settings, options)) {}

std::vector<Class> Classifier::classify(const Image& image, int top) {
  require(top > 0, "top must be at least 1, not {}", top);
  Stage& stage = state().stages.front();
  const Tensor& output = stage.run(image, place(size_of(image), stage.framing()))[0];
  const Shape& shape = output.shape();
  const int64_t classes = output.elements() / std::max<int64_t>(stage.input().batch, 1);
  require(is_float(output.dtype()) && classes > 0 &&
              std::find(shape.begin(), shape.end(), classes) != shape.end(),
          "expected a score for each class, but the model gave {} {}", output.dtype(), shape);
  state().labels.check_count(classes);
  std::vector<double> scores = to_doubles(output);
  scores.resize(classes);
  to_probabilities(scores);
  check_is_number(std::vector<float>(scores.begin(), scores.end()));

  std::vector<int> order(classes);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return scores[a] > scores[b]; });
  order.resize(std::min<int64_t>(top, classes));
  std::vector<Class> best;
  for (const int index : order) {
    best.push_back({index, state().labels[index], static_cast<float>(scores[index])});
  }
  return best;
}

}  // namespace skiff::vision
