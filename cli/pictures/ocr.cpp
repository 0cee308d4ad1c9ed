// skiff ocr: reads the text in pictures, or only finds it, or reads pictures of single lines.
#include "cli/pictures/ocr_output.h"
#include "cli/pictures/task_command.h"

namespace skiff::cli {
namespace {

struct OcrArguments : PictureArguments {
  std::string det;
  std::string rec;
  std::string cls;
  std::string models;
  std::string only;
  std::string format = "lines";

  Model open(const std::string& given, std::string_view role) const {
    return open_model(given.empty() ? default_ocr_model(role, models.empty() ? "small" : models)
                                    : given);
  }
};

/// Before anything is downloaded.
void check_ocr_flags(const OcrArguments& arguments, bool json) {
  const auto refuse = [](bool is_idle, const char* flag, const char* reason) {
    if (is_idle) throw UsageError(skiff::format("{} has no effect {}", flag, reason));
  };
  const bool finds = arguments.only != "rec";
  const bool reads = arguments.only != "det";
  refuse(!finds && !arguments.det.empty(), "--det", "with --only rec");
  refuse(!reads && !arguments.rec.empty(), "--rec", "with --only det");
  refuse(!arguments.only.empty() && !arguments.cls.empty(), "--cls", "with --only");
  const bool has_default = (finds && arguments.det.empty()) || (reads && arguments.rec.empty());
  refuse(!has_default && !arguments.models.empty(), "--models", "where no default model is in use");
  const bool has_format = arguments.format != "lines";
  refuse(has_format && json, "--format", "with --json");
  refuse(has_format && arguments.time, "--time", "with --format");
  refuse(arguments.format == "text" && !reads, "--format text", "with --only det");
}

int answer_with_lines(const OcrArguments& arguments, const vision::Task& task, bool json,
                      const std::function<TextLines(const vision::Image&)>& find) {
  HocrDocument hocr;
  const int status = answer_pictures(arguments, task, json, [&](const Page& page) {
    const TextLines lines = find(page.image);
    PictureResult answer = arguments.only == "det" ? boxes_result(lines) : lines_result(lines);
    answer.draw = [&page, lines] { return draw(page.image, lines); };
    if (arguments.format == "text") answer.print = [lines] { print_plain_text(lines); };
    if (arguments.format == "hocr") answer.print = [&, lines] { hocr.print_page(page, lines); };
    return answer;
  });
  if (arguments.format == "hocr") hocr.finish();
  return status;
}

int ocr(const OcrArguments& arguments, bool json) {
  using vision::Image;
  check_ocr_flags(arguments, json);
  const vision::Settings settings = arguments.settings();
  if (arguments.only == "det") {
    vision::TextDetector task(arguments.open(arguments.det, "det"), settings, arguments.options);
    return answer_with_lines(arguments, task, json,
                             [&](const Image& image) { return task.detect(image); });
  }
  if (arguments.only == "rec") {
    vision::TextRecognizer task(arguments.open(arguments.rec, "rec"), settings, arguments.options);
    return answer_with_lines(arguments, task, json,
                             [&](const Image& image) { return TextLines{task.recognize(image)}; });
  }
  vision::OcrModels models = {arguments.open(arguments.det, "det"),
                              arguments.open(arguments.rec, "rec")};
  if (!arguments.cls.empty()) models.cls = open_model(arguments.cls);
  vision::TextReader task(models, settings, arguments.options);
  return answer_with_lines(arguments, task, json,
                           [&](const Image& image) { return task.read(image); });
}

Flags ocr_flags(OcrArguments& arguments) {
  // clang-format off
  Flags flags = arguments.flags({
      {"--format", "NAME", "A line for each line found, text in rows and paragraphs, or hOCR",
       &arguments.format, !kRequired, {"lines", "text", "hocr"}},
      {"--models", "SIZE", "Of the default models, PP-OCRv6, which are downloaded once; else small",
       &arguments.models, !kRequired, {"small", "tiny"}},
      {"--det", "MODEL", "Another model that finds lines", &arguments.det},
      {"--rec", "MODEL", "Another model that reads a line", &arguments.rec},
      {"--cls", "MODEL", "A model that tells whether a line is upside down", &arguments.cls},
      {"--only", "STEP", "Only find the lines, or read each picture as one line",
       &arguments.only, !kRequired, {"det", "rec"}}});
  // clang-format on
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
