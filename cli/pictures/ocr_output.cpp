#include "cli/pictures/ocr_output.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "cli/pictures/task_command.h"

namespace skiff::cli {
namespace {

Json text_corners_json(const vision::Quad& corners) {
  return Json::array_of(corners, [](vision::Point point) {
    return Json::array({pixels_json(point.x), pixels_json(point.y)});
  });
}

/// Of a line or a word.
template <class Text>
Json text_json(const Text& text) {
  return Json::object({{"text", text.text},
                       {"score", score_json(text.score)},
                       {"corners", text_corners_json(text.corners)}});
}

void print_document_part(std::string_view text) {
  std::fputs(visible(text, "\t\n\f").c_str(), stdout);
}

}  // namespace

PictureResult lines_result(const TextLines& lines) {
  PictureResult answer = {"lines", Json::array(), {}, "l", nullptr};
  for (const vision::TextLine& line : lines) {
    Json entry = text_json(line);
    entry.set("paragraph", line.paragraph);
    entry.set("row", line.row);
    entry.set("right_to_left", line.right_to_left);
    entry.set("words", Json::array_of(line.words, text_json<vision::TextWord>));
    answer.json.push_back(entry);
    answer.rows.push_back({line.text});
  }
  return answer;
}

PictureResult boxes_result(const TextLines& lines) {
  PictureResult answer = {"lines", Json::array(), {}, "rrrrr", nullptr};
  for (const vision::TextLine& line : lines) {
    answer.json.push_back(Json::object({{"score", score_json(line.score)},
                                        {"corners", text_corners_json(line.corners)},
                                        {"paragraph", line.paragraph},
                                        {"row", line.row}}));
    Row& row = answer.rows.emplace_back(Row{skiff::format("{:.3f}", line.score)});
    for (const auto [x, y] : line.corners) row.push_back(skiff::format("{:.0f},{:.0f}", x, y));
  }
  return answer;
}

void print_plain_text(const TextLines& lines) {
  print_document_part(vision::plain_text(lines) + "\f");
}

void HocrDocument::start() {
  if (!std::exchange(is_started_, true)) print_document_part(vision::hocr_start());
}

void HocrDocument::print_page(const Page& page, const TextLines& lines) {
  start();
  // A page that could not be read leaves a gap in its file's numbers.
  if (page.number == 1) first_of_file_ = next_;
  next_ = std::max(next_, first_of_file_ + page.number - 1);
  print_document_part(
      vision::hocr_page({page.image.width(), page.image.height(), next_++, page.file}, lines));
}

void HocrDocument::finish() {
  start();
  print_document_part(vision::hocr_end());
}

}  // namespace skiff::cli
