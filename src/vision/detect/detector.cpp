// Detection: boxes around objects.
#include "skiff/vision/detector.h"

#include <algorithm>
#include <set>

#include "vision/config/toolkits/tflite.h"
#include "vision/detect/head_choice.h"
#include "vision/detect/placement.h"
#include "vision/detect/suppression.h"
#include "vision/scores.h"
#include "vision/task.h"

namespace skiff::vision {
namespace {

/// Suppression takes quadratic time, and a threshold of 0 would give it a million boxes.
constexpr size_t kMaxCandidates = 30'000;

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
    const ModelRole role = {.preset = choice.preset,
                            .defaults = choice.head == nullptr ? "" : choice.head->defaults,
                            .task = "detect"};
    LayeredConfig config = add_model(model, role, given, options);
    labels = Labels(config.names("labels"));
    if (choice.head == nullptr) fail("{}", ask_for_head(model, choice));
    head = choice.head;
    hints = choice.hints;
    keeps_flat_boxes = config.facts.ultralytics_task.has_value();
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
  /// Those that lay wholly in the padding, as Ultralytics' own predictor does.
  bool keeps_flat_boxes = false;
  float threshold = 0;
  float iou = 0;
  size_t max_boxes = kMaxCandidates;
};

Candidates decode(const DetectionHead& head, const DecodeArgs& args) {
  for (const Tensor& output : args.outputs) {
    if (is_float(output.dtype())) check_no_nan(output.values<float>());
  }
  return within(skiff::format("the model does not have the head '{}'", head.name),
                [&] { return head.decode(args); });
}

/// `count` is 0 where nothing tells how many classes there are.
std::set<int64_t> wanted_classes(const DetectionFilter& filter, const Labels& labels,
                                 int64_t count) {
  std::set<int64_t> wanted;
  for (const auto& entry : filter.classes) {
    if (const int* index = std::get_if<int>(&entry)) {
      require(*index >= 0, "there is no class {}; classes count from 0", *index);
      require(count == 0 || *index < count, "there is no class {}; the model's are 0 to {}", *index,
              count - 1);
      wanted.insert(*index);
      continue;
    }
    const auto& name = std::get<std::string>(entry);
    require(!labels.by_class().empty(),
            "the model's classes have no names, so give labels, or '{}' by its index", name);
    bool is_known = false;
    for (const auto& [index, label] : labels.by_class()) {
      if (label != name) continue;
      wanted.insert(index);
      is_known = true;
    }
    require(is_known, "none of the model's {} labels is '{}'", labels.by_class().size(), name);
  }
  return wanted;
}

std::vector<Candidate> keep_best(std::vector<Candidate> found, const DetectorState& state) {
  std::ranges::stable_sort(found, std::greater(), &Candidate::score);
  found.resize(std::min(found.size(), state.head->needs_nms ? kMaxCandidates : state.max_boxes));
  if (!state.head->needs_nms) return found;
  const auto suppress = state.hints.extra == Extra::kAngle ? suppress_rotated : suppress_upright;
  return suppress(std::move(found), state.iou, state.max_boxes);
}

bool covers_nothing(const Detection& detection, const DetectorState& state) {
  if (detection.mask) return detection.mask->area() == 0;
  const Box& box = detection.box;
  return !state.keeps_flat_boxes && (box.right <= box.left || box.bottom <= box.top);
}

}  // namespace

Detector::Detector(const Model& model, const Settings& settings, const Options& options)
    : Task(std::make_unique<DetectorState>(in_real_values(model), settings, options)) {}

std::vector<Detection> Detector::detect(const Image& image, const DetectionFilter& filter) {
  auto& self = static_cast<DetectorState&>(state());
  const float threshold = filter.threshold.value_or(self.threshold);
  require(threshold >= 0 && threshold <= 1, "threshold must be a number from 0 to 1, not {}",
          threshold);
  ModelRunner& runner = self.runners.front();
  const ResizeGeometry geometry = resize_geometry(size_of(image), runner.resize_config());
  const DecodeArgs args = {runner.run(image, geometry), geometry, threshold, self.hints};
  auto [found, classes] = decode(*self.head, args);
  if (classes > 0) {
    self.labels.fit(classes);
  } else {
    self.labels.fit(self.graph_classes);
  }
  if (!filter.classes.empty()) {
    const std::set<int64_t> wanted =
        wanted_classes(filter, self.labels, classes > 0 ? classes : self.graph_classes.count);
    std::erase_if(found, [&](const Candidate& one) { return !wanted.contains(one.index); });
  }

  std::vector<Detection> detections;
  for (const Candidate& candidate : keep_best(std::move(found), self)) {
    Detection detection = place_in_picture(candidate, args);
    detection.label = self.labels[detection.index];
    if (!covers_nothing(detection, self)) detections.push_back(std::move(detection));
  }
  return detections;
}

const std::map<int64_t, std::string>& Detector::labels() { return state().labels.by_class(); }

}  // namespace skiff::vision
