// Detection: boxes around objects.
#include <algorithm>

#include "vision/heads.h"
#include "vision/task.h"

namespace skiff::vision {
namespace {

/// Suppression takes quadratic time, and a threshold of 0 would give it a million boxes.
constexpr size_t kMaxCandidates = 10'000;

struct DetectorState : Task::State {
  const Head* head = nullptr;
  float threshold = 0;
  float iou = 0;
};

/// The head decides the default preset, so it is settled before the other settings.
const Head& choose_head(const Model& model, const Settings& given, Sheet& sheet) {
  std::vector<std::string_view> names;
  sheet.set_source("the model's outputs");
  for (const Head& head : heads()) {
    names.push_back(head.name);
    if (!sheet.has("head") && head.matches(model)) sheet.set("head", head.name);
  }
  sheet.set_source("metadata");
  if (model.metadata().contains("skiff.head")) sheet.set("head", model.metadata().at("skiff.head"));
  sheet.set_given(given);
  require(sheet.has("head"),
          "the outputs ({}) are not those of a detector that Skiff knows; set head to one of {}",
          describe_outputs(model),
          join(std::vector<std::string>(names.begin(), names.end()), ", "));
  return heads()[sheet.choice("head", names)];
}

std::unique_ptr<Task::State> open_detector(const Model& model, const Settings& given,
                                           const Options& options) {
  Sheet head_sheet;
  const Head& head = choose_head(model, given, head_sheet);
  auto state = make_state<DetectorState>(
      model, {.preset = head.preset, .defaults = "threshold=0.4 iou=0.5"}, given, options);
  Sheet& sheet = state->stages.front().sheet();
  state->head = &head;
  state->threshold = static_cast<float>(sheet.number("threshold", 0, 1));
  if (head.needs_nms) state->iou = static_cast<float>(sheet.number("iou", 0, 1));
  state->settings = head_sheet.used();
  state->settle(given);
  return state;
}

Candidates decode(const DetectorState& state, std::span<const Tensor> outputs, Size input) {
  for (const Tensor& output : outputs) {
    if (is_float(output.dtype())) check_is_number(output.values<float>());
  }
  try {
    return state.head->decode(outputs, input, state.threshold);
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
  auto [found, classes] = decode(self, stage.run(image, placement), placement.input);
  if (classes > 0) self.labels.check_count(classes);

  std::stable_sort(found.begin(), found.end(),
                   [](const Detection& a, const Detection& b) { return a.score > b.score; });
  found.resize(std::min(found.size(), kMaxCandidates));
  if (self.head->needs_nms) suppress_overlaps(found, self.iou);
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
