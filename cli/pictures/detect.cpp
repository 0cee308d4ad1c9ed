// skiff detect: finds objects in pictures.
#include "base/parse.h"
#include "cli/pictures/coco.h"
#include "cli/pictures/task_command.h"
#include "vision/text.h"

namespace skiff::cli {
namespace {

using vision::Image;

struct DetectArguments : OneModelArguments {
  std::string classes;
  bool coco = false;
  std::string annotations;
};

vision::DetectionFilter filter_for(const std::string& classes) {
  vision::DetectionFilter filter;
  if (classes.empty()) return filter;
  for (const std::string& part : vision::split(classes, ',')) {
    const std::string_view word = vision::trim(part);
    if (const std::optional<int> index = parse_integer<int>(word)) {
      filter.classes.emplace_back(*index);
    } else {
      filter.classes.emplace_back(std::string(word));
    }
  }
  return filter;
}

Json detection_json(const vision::Detection& detection) {
  const auto [left, top, right, bottom] = detection.box;
  Json entry = class_json(detection.index, detection.label);
  entry.set("score", score_json(detection.score));
  entry.set("box", Json::array_of(std::array{left, top, right, bottom}, pixels_json));
  if (!detection.keypoints.empty()) {
    entry.set(
        "keypoints", Json::array_of(detection.keypoints, [](vision::Keypoint point) {
          return Json::array({pixels_json(point.x), pixels_json(point.y), score_json(point.score)});
        }));
  }
  if (detection.mask) entry.set("mask", coco_rle(*detection.mask));
  if (detection.corners) {
    entry.set("corners", Json::array_of(*detection.corners, [](vision::Point point) {
                return Json::array({pixels_json(point.x), pixels_json(point.y)});
              }));
  }
  return entry;
}

Row detection_row(const vision::Detection& detection) {
  const auto [left, top, right, bottom] = detection.box;
  return {skiff::format("{:.3f}", detection.score), std::to_string(detection.index),
          detection.label,
          skiff::format("[{:.0f}, {:.0f}, {:.0f}, {:.0f}]", left, top, right, bottom)};
}

int detect(const DetectArguments& arguments, bool json) {
  std::optional<CocoResults> coco;
  if (arguments.coco || !arguments.annotations.empty()) {
    if (json || arguments.time) throw UsageError("COCO's format has no room for --json or --time");
    coco.emplace(arguments.annotations);
  }
  const vision::DetectionFilter filter = filter_for(arguments.classes);
  vision::Detector task(open_model(arguments.model), arguments.settings(), arguments.options);
  const int status = answer_pictures(arguments, task, json, [&](const Page& page) {
    const auto found =
        std::make_shared<const std::vector<vision::Detection>>(task.detect(page.image, filter));
    PictureResult answer = {
        "detections", Json::array(), {}, "rrll", [=] { return draw(page.image, *found); }};
    if (coco) answer.print = [&, page, found] { coco->print(page, *found, task.labels()); };
    if (json) answer.json = Json::array_of(*found, detection_json);
    std::ranges::transform(*found, std::back_inserter(answer.rows), detection_row);
    return answer;
  });
  if (coco) coco->finish();
  return status;
}

Flags detect_flags(DetectArguments& arguments) {
  return arguments.task_flags(
      {{"--classes", "A,B,...", "Find only these, by label or by index", &arguments.classes},
       {"--coco", "", "Print one array in COCO's results format", &arguments.coco},
       {"--annotations", "FILE", "The same, with the ids of this COCO annotation file",
        &arguments.annotations}},
      vision::kDetect);
}

}  // namespace

Command detect_command() {
  return picture_command("detect", "Find objects in pictures", detect_flags, detect);
}

}  // namespace skiff::cli
