// Detection: boxes around objects.
#include "skiff/vision/detector.h"

#include <algorithm>

#include "vision/detect/head_choice.h"
#include "vision/scores.h"
#include "vision/task.h"

namespace skiff::vision {
namespace {

/// Suppression takes quadratic time, and a threshold of 0 would give it a million boxes.
constexpr size_t kMaxCandidates = 10'000;

/// For the heads whose rows hold only each box's best class.
NmsClasses count_classes(const Model& model, const ModelFacts& facts) {
  if (facts.ultralytics_task) return {facts.classes};  // which names every class
  const auto rows = std::ranges::find_if(
      model.outputs(), [](const TensorInfo& output) { return is_float(output.dtype); });
  return rows == model.outputs().end() ? NmsClasses()
                                       : nms_classes(model, rows - model.outputs().begin());
}

struct DetectorState : Task::State {
  DetectorState(const Model& model, const Settings& given, const Options& options) {
    const HeadChoice choice = choose_head(model, given);
    const ModelRole role = {
        .preset = choice.preset, .defaults = "threshold=0.4 iou=0.5", .task = "detect"};
    LayeredConfig config = add_model(model, role, given, options);
    labels = Labels(config.names("labels"));
    if (choice.head == nullptr) fail("{}", ask_for_head(model, choice));
    head = choice.head;
    hints = choice.hints;
    graph_classes = count_classes(model, config.facts);
    threshold = static_cast<float>(config.real("threshold"));
    if (head->needs_nms) iou = static_cast<float>(config.real("iou"));
    if (config.has("max-boxes")) max_boxes = config.integer("max-boxes");
    settings = {choice.setting};
    record(config);
    check_all_used(given, settings);
  }

  const DetectionHead* head = nullptr;
  HeadHints hints;
  NmsClasses graph_classes;
  float threshold = 0;
  float iou = 0;
  size_t max_boxes = kMaxCandidates;
};

Candidates decode(const DetectorState& state, std::span<const Tensor> outputs,
                  const ResizeGeometry& geometry) {
  for (const Tensor& output : outputs) {
    if (is_float(output.dtype())) check_no_nan(output.values<float>());
  }
  return within(skiff::format("the model does not have the head '{}'", state.head->name), [&] {
    return state.head->decode({outputs, geometry, state.threshold, state.hints});
  });
}

float area(const Box& box) {
  return std::max(box.right - box.left, 0.0F) * std::max(box.bottom - box.top, 0.0F);
}

bool overlaps(const Box& a, const Box& b, float iou) {
  const float shared = area({std::max(a.left, b.left), std::max(a.top, b.top),
                             std::min(a.right, b.right), std::min(a.bottom, b.bottom)});
  return shared > iou * (area(a) + area(b) - shared);
}

/// Drops each box that overlaps a better one of its class by more than `iou`. `found` is sorted.
void non_max_suppression(std::vector<Detection>& found, float iou) {
  std::vector<Detection> kept;
  for (const Detection& candidate : found) {
    const auto hides_it = [&](const Detection& better) {
      return better.index == candidate.index && overlaps(better.box, candidate.box, iou);
    };
    if (std::none_of(kept.begin(), kept.end(), hides_it)) kept.push_back(candidate);
  }
  found = std::move(kept);
}

Box to_picture(const Box& box, const ResizeGeometry& geometry) {
  const Point first = clamp_to(geometry.to_picture({box.left, box.top}), geometry.picture);
  const Point last = clamp_to(geometry.to_picture({box.right, box.bottom}), geometry.picture);
  return {first.x, first.y, last.x, last.y};
}

}  // namespace

Detector::Detector(const Model& model, const Settings& settings, const Options& options)
    : Task(std::make_unique<DetectorState>(model, settings, options)) {}

std::vector<Detection> Detector::detect(const Image& image) {
  auto& self = static_cast<DetectorState&>(state());
  ModelRunner& runner = self.runners.front();
  const ResizeGeometry geometry = resize_geometry(size_of(image), runner.resize_config());
  auto [found, classes] = decode(self, runner.run(image, geometry), geometry);
  if (classes > 0) {
    self.labels.fit(classes);
  } else {
    self.labels.fit(self.graph_classes);
  }

  std::stable_sort(found.begin(), found.end(),
                   [](const Detection& a, const Detection& b) { return a.score > b.score; });
  found.resize(std::min(found.size(), kMaxCandidates));
  if (self.head->needs_nms) non_max_suppression(found, self.iou);
  found.resize(std::min(found.size(), self.max_boxes));
  for (Detection& detection : found) {
    detection.label = self.labels[detection.index];
    detection.box = to_picture(detection.box, geometry);
  }
  std::erase_if(found, [](const Detection& detection) {  // those that lay in the padding
    return !(detection.box.right > detection.box.left && detection.box.bottom > detection.box.top);
  });
  return found;
}

}  // namespace skiff::vision
