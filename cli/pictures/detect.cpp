// skiff detect: finds objects in pictures.
#include "cli/pictures/task_command.h"

namespace skiff::cli {
namespace {

using vision::Image;

PictureResult detections_in(const Image& image, const std::vector<vision::Detection>& detections) {
  PictureResult answer = {
      "detections", Json::array(), {}, "rrll", [=] { return draw(image, detections); }};
  for (const auto& [index, label, score, box] : detections) {
    answer.rows.push_back({skiff::format("{:.3f}", score), std::to_string(index), label,
                           skiff::format("[{:.0f}, {:.0f}, {:.0f}, {:.0f}]", box.left, box.top,
                                         box.right, box.bottom)});
    Json entry = class_json(index, label);
    entry.set("score", score_json(score));
    entry.set("box",
              Json::array_of(std::array{box.left, box.top, box.right, box.bottom}, pixels_json));
    answer.json.push_back(entry);
  }
  return answer;
}

int detect(const OneModelArguments& arguments, bool json) {
  vision::Detector task(open_model(arguments.model), arguments.settings(), arguments.options);
  return answer_pictures(arguments, task, json, [&](const Page& page) {
    return detections_in(page.image, task.detect(page.image));
  });
}

Flags detect_flags(OneModelArguments& arguments) {
  return arguments.task_flags({}, vision::kDetect);
}

}  // namespace

Command detect_command() {
  return picture_command("detect", "Find objects in pictures", detect_flags, detect);
}

}  // namespace skiff::cli
