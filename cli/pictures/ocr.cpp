// skiff ocr: reads the text in pictures.
#include "cli/pictures/task_command.h"

namespace skiff::cli {
namespace {

using vision::Image;

struct OcrArguments : PictureArguments {
  std::string det;
  std::string rec;
  std::string cls;
};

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

int ocr(const OcrArguments& arguments, bool json) {
  vision::OcrModels models = {open_model(arguments.det), open_model(arguments.rec)};
  if (!arguments.cls.empty()) models.cls = open_model(arguments.cls);
  vision::TextReader task(models, arguments.settings(), arguments.options);
  return answer_pictures(arguments, task, json, [&](const Page& page) {
    return lines_in(page.image, task.read(page.image));
  });
}

Flags ocr_flags(OcrArguments& arguments) {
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

Command ocr_command() {
  return picture_command("ocr", "Read the text in pictures", ocr_flags, ocr);
}

}  // namespace skiff::cli
