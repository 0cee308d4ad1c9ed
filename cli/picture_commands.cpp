// skiff classify, detect, segment and ocr: pictures in, answers out.
#include <cmath>

#include "cli/pictures.h"
#include "vision/text.h"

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

constexpr SettingFlag kOcrSettings[] = {
    {"dict", "FILE", "The recogniser's characters, one on each line"},
    {"det-size", "WxH", "The size at which lines are looked for"},
    {"det-fit", "HOW", "area, shrink, enlarge or none"},
    {"det-mean", "A,B,C", "The det model gets (level / 255 - mean) / std"},
    {"det-std", "A,B,C", "The same"},
    {"det-threshold", "X", "The least probability of a pixel of text"},
    {"det-box-threshold", "X", "The least mean probability within a box"},
    {"det-unclip", "X", "How far boxes grow around the text's core"},
    {"det-dilate", "yes|no", "Grow the text's core by a pixel first"},
    {"det-config", "FILE", "The det model's YAML file, or 'none'"},
    {"rec-size", "WxH", "H is the height at which lines are read"},
    {"rec-threshold", "X", "The least score of a line to report"},
    {"rec-space", "yes|no", "Whether a class for the space follows the dictionary's"},
    {"rec-activation", "NAME", "What the rec model's scores need: none or softmax"},
    {"rec-batch", "N", "The most lines to read at once"},
    {"rec-config", "FILE", "The rec model's YAML file, or 'none'"},
    {"cls-preset", "NAME", "ppocr-cls or ppocr-v5-cls"},
    {"cls-threshold", "X", "Try a line upside down above this score"},
    {"cls-batch", "N", "The most lines to judge at once"},
    {"cls-config", "FILE", "The cls model's YAML file, or 'none'"},
};

constexpr SettingFlag kClassifySettings[] = {
    {"activation", "NAME", "What makes the scores probabilities: none, softmax or sigmoid"},
    {"threshold", "X", "The least score to report"},
};

constexpr SettingFlag kSegmentSettings[] = {
    {"activation", "NAME", "What makes a single plane probabilities: none or sigmoid"},
};

/// Floats would print with seventeen digits.
double rounded(double value, double scale) { return std::round(value * scale) / scale; }
double score_json(float score) { return rounded(score, 1e6); }
double pixels_json(float pixels) { return rounded(pixels, 10); }

Json class_json(int index, const std::string& label) {
  return Json::object({{"index", index}, {"label", label.empty() ? Json() : Json(label)}});
}

Answer classes_in(const Image& image, const std::vector<vision::Class>& classes) {
  Answer answer = {"classes", Json::array(), {}, "rrl", [=] { return draw(image, classes); }};
  for (const auto& [index, label, score] : classes) {
    answer.rows.push_back({skiff::format("{:.3f}", score), std::to_string(index), label});
    Json entry = class_json(index, label);
    entry.set("score", score_json(score));
    answer.json.push_back(entry);
  }
  return answer;
}

Answer detections_in(const Image& image, const std::vector<vision::Detection>& detections) {
  Answer answer = {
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

Answer regions_in(const Image& image, const vision::Segmentation& segmentation) {
  const auto mask = [=] {
    return Image::view(vision::PixelFormat::kGrey, image.width(), image.height(),
                       {segmentation.mask.values<uint8_t>().data()});
  };
  Answer answer = {"regions", Json::array(), {}, "rrl", [=] { return draw(image, segmentation); },
                   mask};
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

Answer lines_in(const Image& image, const std::vector<vision::TextLine>& lines) {
  Answer answer = {"lines", Json::array(), {}, "l", [=] { return draw(image, lines); }};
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
  const std::string mask = vision::lower_case(arguments.mask);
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

Flags one_model_flags(Arguments& arguments, Flags own, std::span<const SettingFlag> settings = {}) {
  own.insert(own.begin(), {"model", "", "The model's file or folder", &arguments.model, kRequired});
  Flags flags = arguments.flags(std::move(own));
  arguments.add_settings(flags, settings);
  arguments.add_input_settings(flags);
  return flags;
}

Flags classify_flags(Arguments& arguments) {
  return one_model_flags(arguments,
                         {{.names = "-k,--top",
                           .value_name = "N",
                           .help = "How many classes to print",
                           .target = &arguments.top,
                           .minimum = 1}},
                         kClassifySettings);
}

Flags detect_flags(Arguments& arguments) { return one_model_flags(arguments, {}, kDetectSettings); }

Flags segment_flags(Arguments& arguments) {
  return one_model_flags(
      arguments,
      {{"--mask", "PATH", "Write grey pictures whose levels are the classes", &arguments.mask}},
      kSegmentSettings);
}

Flags ocr_flags(Arguments& arguments) {
  Flags flags = arguments.flags(
      {{"--det", "MODEL", "The model that finds lines", &arguments.det, kRequired},
       {"--rec", "MODEL", "The model that reads a line", &arguments.rec, kRequired},
       {"--cls", "MODEL", "The model that tells whether a line is upside down", &arguments.cls}});
  arguments.add_settings(flags, kOcrSettings);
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
