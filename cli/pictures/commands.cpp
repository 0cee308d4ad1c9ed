// skiff classify, detect, segment and ocr: pictures in, answers out.
#include <cmath>

#include "base/ascii.h"
#include "cli/pictures/pictures.h"

namespace skiff::cli {
namespace {

using vision::Image;

struct Arguments : PictureArguments {
  std::string model;
  int top = 5;
  std::string det;
  std::string rec;
  std::string cls;
};

/// Floats would print with seventeen digits.
double rounded(double value, double scale) { return std::round(value * scale) / scale; }
double score_json(float score) { return rounded(score, 1e6); }
double pixels_json(float pixels) { return rounded(pixels, 10); }

Json class_json(int index, const std::string& label) {
  return Json::object({{"index", index}, {"label", label.empty() ? Json() : Json(label)}});
}

PictureResult classes_in(const Image& image, const std::vector<vision::Class>& classes) {
  PictureResult answer = {
      "classes", Json::array(), {}, "rrl", [=] { return draw(image, classes); }};
  for (const auto& [index, label, score] : classes) {
    answer.rows.push_back({skiff::format("{:.3f}", score), std::to_string(index), label});
    Json entry = class_json(index, label);
    entry.set("score", score_json(score));
    answer.json.push_back(entry);
  }
  return answer;
}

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

PictureResult regions_in(const Image& image, const vision::Segmentation& segmentation) {
  const auto mask = [=] {
    return Image::view(vision::PixelFormat::kGrey, image.width(), image.height(),
                       {segmentation.mask.values<uint8_t>().data()});
  };
  PictureResult answer = {
      "regions", Json::array(), {}, "rrl", [=] { return draw(image, segmentation); }, mask};
  const auto all = static_cast<double>(segmentation.mask.elements());
  for (const auto& [index, label, pixels] : segmentation.regions) {
    answer.rows.push_back(
        {share_text(static_cast<double>(pixels), all), std::to_string(index), label});
    Json entry = class_json(index, label);
    entry.set("pixels", pixels);
    answer.json.push_back(entry);
  }
  return answer;
}

PictureResult lines_in(const Image& image, const std::vector<vision::TextLine>& lines) {
  PictureResult answer = {"lines", Json::array(), {}, "l", [=] { return draw(image, lines); }};
  const auto point_json = [](vision::Point point) {
    return Json::array({pixels_json(point.x), pixels_json(point.y)});
  };
  for (const auto& [text, score, corners] : lines) {
    answer.rows.push_back({text});
    answer.json.push_back(Json::object({{"text", text},
                                        {"score", score_json(score)},
                                        {"corners", Json::array_of(corners, point_json)}}));
  }
  return answer;
}

int classify(const Arguments& arguments, bool json) {
  vision::Classifier task(Model::load(arguments.model), arguments.settings(), arguments.options);
  return answer_pictures(arguments, task, json, [&](const Image& image) {
    return classes_in(image, task.classify(image, arguments.top));
  });
}

int detect(const Arguments& arguments, bool json) {
  vision::Detector task(Model::load(arguments.model), arguments.settings(), arguments.options);
  return answer_pictures(arguments, task, json, [&](const Image& image) {
    return detections_in(image, task.detect(image));
  });
}

int segment(const Arguments& arguments, bool json) {
  const std::string mask = lower_case(arguments.mask);
  if (mask.ends_with(".jpg") || mask.ends_with(".jpeg")) {
    throw UsageError("JPEG would change the mask's classes; name a .png file");
  }
  vision::Segmenter task(Model::load(arguments.model), arguments.settings(), arguments.options);
  return answer_pictures(arguments, task, json, [&](const Image& image) {
    return regions_in(image, task.segment(image));
  });
}

int ocr(const Arguments& arguments, bool json) {
  vision::OcrModels models = {Model::load(arguments.det), Model::load(arguments.rec)};
  if (!arguments.cls.empty()) models.cls = Model::load(arguments.cls);
  vision::TextReader task(models, arguments.settings(), arguments.options);
  return answer_pictures(arguments, task, json,
                         [&](const Image& image) { return lines_in(image, task.read(image)); });
}

/// `describe` returns the command's flags, which point into the arguments.
Command picture_command(const char* name, const char* summary, Flags (*describe)(Arguments&),
                        int (*run)(const Arguments&, bool)) {
  auto arguments = std::make_shared<Arguments>();
  return {.name = name,
          .summary = summary,
          .flags = describe(*arguments),
          .options = &arguments->options,
          .run = [arguments, run](bool json) { return run(*arguments, json); }};
}

Flags one_model_flags(Arguments& arguments, Flags own, unsigned task) {
  own.insert(own.begin(), {"model", "", "The model's file or folder", &arguments.model, kRequired});
  Flags flags = arguments.flags(std::move(own));
  arguments.add_settings(flags, task);
  return flags;
}

Flags classify_flags(Arguments& arguments) {
  return one_model_flags(arguments,
                         {{.names = "-k,--top",
                           .value_name = "N",
                           .help = "How many classes to print",
                           .target = &arguments.top,
                           .minimum = 1}},
                         vision::kClassify);
}

Flags detect_flags(Arguments& arguments) { return one_model_flags(arguments, {}, vision::kDetect); }

Flags segment_flags(Arguments& arguments) {
  return one_model_flags(
      arguments,
      {{"--mask", "PATH", "Write grey pictures whose levels are the classes", &arguments.mask}},
      vision::kSegment);
}

Flags ocr_flags(Arguments& arguments) {
  Flags flags = arguments.flags(
      {{"--det", "MODEL", "The model that finds lines", &arguments.det, kRequired},
       {"--rec", "MODEL", "The model that reads a line", &arguments.rec, kRequired},
       {"--cls", "MODEL", "The model that tells whether a line is upside down", &arguments.cls}});
  arguments.add_settings(flags, vision::kOcrDet, "det-");
  arguments.add_settings(flags, vision::kOcrRec, "rec-");
  arguments.add_settings(flags, vision::kOcrCls, "cls-");
  return flags;
}

}  // namespace

Command classify_command() {
  return picture_command("classify", "Name what pictures show", classify_flags, classify);
}

Command detect_command() {
  return picture_command("detect", "Find objects in pictures", detect_flags, detect);
}

Command segment_command() {
  return picture_command("segment", "Give each pixel of pictures a class", segment_flags, segment);
}

Command ocr_command() {
  return picture_command("ocr", "Read the text in pictures", ocr_flags, ocr);
}

}  // namespace skiff::cli
