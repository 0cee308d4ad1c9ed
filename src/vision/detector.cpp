// Detection: boxes around objects.
#include <algorithm>

#include "vision/head_choice.h"
#include "vision/task.h"

namespace skiff::vision {
namespace {

/// Suppression takes quadratic time, and a threshold of 0 would give it a million boxes.
constexpr size_t kMaxCandidates = 10'000;

struct DetectorState : Task::State {
  const Head* head = nullptr;
  Clues clues;
  float threshold = 0;
  float iou = 0;
  size_t max_boxes = kMaxCandidates;
};

std::unique_ptr<Task::State> open_detector(const Model& model, const Settings& given,
                                           const Options& options) {
  const HeadChoice choice = choose_head(model, given);
  const Role role = {
      .preset = choice.preset, .defaults = "threshold=0.4 iou=0.5", .task = "detect"};
  auto state = make_state<DetectorState>(model, role, given, options);
  if (choice.head == nullptr) fail("{}", ask_for_head(model, choice));
  Sheet& sheet = state->stages.front().sheet();
  state->head = choice.head;
  state->clues = choice.clues;
  state->threshold = static_cast<float>(sheet.number("threshold", 0, 1));
  if (state->head->needs_nms) state->iou = static_cast<float>(sheet.number("iou", 0, 1));
  if (sheet.has("max-boxes")) state->max_boxes = sheet.integer("max-boxes", 1, 1'000'000);
  state->settings = {choice.setting};
  state->settle(given);
  return state;
}

Candidates decode(const DetectorState& state, std::span<const Tensor> outputs,
                  const Placement& placement) {
  for (const Tensor& output : outputs) {
    if (is_float(output.dtype())) check_is_number(output.values<float>());
  }
  try {
    return state.head->decode({outputs, placement, state.threshold, state.clues});
  } catch (const Error&) {
    rethrow_within(skiff::format("the model does not have the head '{}'", state.head->name));
  }
}

Box to_picture(const Box& box, const Placement& placement) {
  const Point first = clamp_to(placement.to_picture({box.left, box.top}), placement.picture);
  const Point last = clamp_to(placement.to_picture({box.right, box.bottom}), placement.picture);
  return {first.x, first.y, last.x, last.y};
}

}  // namespace

Detector::Detector(const Model& model, const Settings& settings, const Options& options)
    : Task(open_detector(model, settings, options)) {}

std::vector<Detection> Detector::detect(const Image& image) {
  auto& self = static_cast<DetectorState&>(state());
  Stage& stage = self.stages.front();
  const Placement placement = place(size_of(image), stage.framing());
  auto [found, classes] = decode(self, stage.run(image, placement), placement);
  self.labels.fit(classes);

  std::stable_sort(found.begin(), found.end(),
                   [](const Detection& a, const Detection& b) { return a.score > b.score; });
  found.resize(std::min(found.size(), kMaxCandidates));
  if (self.head->needs_nms) suppress_overlaps(found, self.iou);
  found.resize(std::min(found.size(), self.max_boxes));
  for (Detection& detection : found) {
    detection.label = self.labels[detection.index];
    detection.box = to_picture(detection.box, placement);
  }
  std::erase_if(found, [](const Detection& detection) {  // those that lay in the padding
    return !(detection.box.right > detection.box.left && detection.box.bottom > detection.box.top);
  });
  return found;
}

}  // namespace skiff::vision
