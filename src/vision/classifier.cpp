// Classification: the likeliest classes of a whole picture.
#include "skiff/vision/classifier.h"

#include <algorithm>
#include <numeric>

#include "vision/config/toolkits/tflite.h"
#include "vision/scores.h"
#include "vision/task.h"

namespace skiff::vision {
namespace {

struct ClassifierState : Task::State {
  ClassifierState(const Model& model, const Settings& given, const Options& options) {
    require(model.outputs().size() == 1, "a classifier has one output, but this model has {}",
            describe_outputs(model));
    LayeredConfig config =
        add_model(model, {.preset = "imagenet", .task = "classify"}, given, options);
    labels = Labels(config.names("labels"));
    const Shape shape = model.outputs()[0].shape.value_or(Shape());
    const bool is_single = shape.rank() == 2 && shape[1] == 1;
    activation =
        read_activation(config, model, is_single ? Activation::kSigmoid : Activation::kSoftmax);
    if (config.has("threshold")) threshold = static_cast<float>(config.real("threshold"));
    record(config);
    check_all_used(given, settings);
  }

  Activation activation = Activation::kNone;
  float threshold = -INFINITY;
};

}  // namespace

Classifier::Classifier(const Model& model, const Settings& settings, const Options& options)
    : Task(std::make_unique<ClassifierState>(in_real_values(model), settings, options)) {}

std::vector<Class> Classifier::classify(const Image& image, int top) {
  require(top > 0, "top must be at least 1, not {}", top);
  auto& self = static_cast<ClassifierState&>(state());
  ModelRunner& runner = self.runners.front();
  const Tensor& output =
      runner.run(image, resize_geometry(size_of(image), runner.resize_config()))[0];
  const Shape& shape = output.shape();
  const int64_t classes = output.elements() / std::max<int64_t>(runner.input().batch, 1);
  require(is_float(output.dtype()) && classes > 0 &&
              std::find(shape.begin(), shape.end(), classes) != shape.end(),
          "expected a score for each class, but the model gave {} {}", output.dtype(), shape);
  self.labels.fit(classes);
  const std::span<const float> raw = output.values<float>().first(classes);
  std::vector<float> scores(raw.begin(), raw.end());
  activate(self.activation, scores);
  check_no_nan(scores);

  std::vector<int> order(classes);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return raw[a] > raw[b]; });
  order.resize(std::min<int64_t>(top, classes));
  std::vector<Class> best;
  for (const int index : order) {
    if (scores[index] >= self.threshold) best.push_back({index, self.labels[index], scores[index]});
  }
  return best;
}

}  // namespace skiff::vision
