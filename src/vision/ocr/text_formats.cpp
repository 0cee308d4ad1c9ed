// A page's lines as plain text, and as hOCR 1.2.
#include <numbers>

#include "skiff/skiff.h"
#include "skiff/vision/text_reader.h"
#include "vision/ocr/box.h"
#include "vision/text.h"

namespace skiff::vision {
namespace {

/// For an element or an attribute. What XML cannot hold becomes U+FFFD.
std::string xml_text(std::string_view text) {
  const std::u32string points = code_points(text).value_or(U"\uFFFF");
  const bool is_xml = points.find_first_of(U"\uFFFE\uFFFF") == std::u32string::npos;
  std::string result;
  for (const char byte : text) {
    const auto value = static_cast<uint8_t>(byte);
    if (std::string_view("&<>\"\t\n\r").find(byte) != std::string_view::npos) {
      result += skiff::format("&#{};", int{value});
    } else if (value < 0x20 || (value >= 0x80 && !is_xml)) {
      result += "\uFFFD";
    } else {
      result += byte;
    }
  }
  return result;
}

/// hOCR wants a path with slashes, and has no escape for what would end a property. So those are
/// written as in a URL.
std::string hocr_path(std::string_view file) {
  std::string path;
  for (const char byte : file) {
    if (byte == '"' || byte == ';') {
      path += byte == '"' ? "%22" : "%3B";
    } else {
      path += byte == '\\' ? '/' : byte;
    }
  }
  return xml_text('"' + path + '"');
}

std::string hocr_bbox(const Bounds& box) {
  const auto whole = [](float pixels) { return std::lround(std::max(pixels, 0.0F)); };
  return skiff::format("bbox {} {} {} {}", whole(box.left), whole(box.top), whole(box.right),
                       whole(box.bottom));
}

/// A line that is turned by quarters has that angle, counter-clockwise. An upright one has its
/// baseline, from the bottom left of its bounds, at the height that is usual within a box.
std::string hocr_direction(const Quad& corners) {
  const Point run = corners[1] - corners[0];
  const auto quarters = std::lround(std::atan2(-run.y, run.x) * 2 / std::numbers::pi);
  if (quarters != 0) return skiff::format("textangle {}", (quarters + 4) % 4 * 90);
  const Bounds bounds = Bounds::of(corners);
  const Point start = corners[3] + (corners[0] - corners[3]) * 0.25F;
  const float slope = run.x > 0 ? run.y / run.x : 0;
  return skiff::format("baseline {:.3f} {}", slope,
                       std::lround(start.y - slope * (start.x - bounds.left) - bounds.bottom));
}

std::string hocr_line(const TextLine& line, const std::string& id) {
  std::string html =
      skiff::format(R"(    <span class="ocr_line" id="line_{}" title="{}; {}"{}>)", id,
                    hocr_bbox(Bounds::of(line.corners)), hocr_direction(line.corners),
                    line.right_to_left ? R"( dir="rtl")" : "");
  std::string_view rest = line.text;
  for (size_t i = 0; i < line.words.size(); ++i) {
    const auto& [text, score, corners] = line.words[i];
    const size_t start = std::min(rest.find(text), rest.size());
    html += skiff::format(
        R"({}<span class="ocrx_word" id="word_{}_{}" title="{}; x_wconf {}">{}</span>)",
        xml_text(rest.substr(0, start)), id, i + 1, hocr_bbox(Bounds::of(corners)),
        std::lround(100 * score), xml_text(text));
    rest.remove_prefix(std::min(start + text.size(), rest.size()));
  }
  return html + xml_text(rest) + "</span>\n";
}

std::string hocr_paragraph(std::span<const TextLine> lines, const std::string& id) {
  Bounds bounds;
  std::string inner;
  for (size_t i = 0; i < lines.size(); ++i) {
    bounds.include(Bounds::of(lines[i].corners));
    inner += hocr_line(lines[i], skiff::format("{}_{}", id, i + 1));
  }
  return skiff::format("   <p class=\"ocr_par\" id=\"par_{}\" title=\"{}\">\n{}   </p>\n", id,
                       hocr_bbox(bounds), inner);
}

}  // namespace

std::string plain_text(std::span<const TextLine> lines) {
  std::string text;
  for (size_t i = 0; i < lines.size(); ++i) {
    const TextLine& line = lines[i];
    text += line.text;
    if (i + 1 == lines.size()) return text + "\n";
    const TextLine& next = lines[i + 1];
    text += next.paragraph != line.paragraph ? "\n\n" : next.row != line.row ? "\n" : "\t";
  }
  return text;
}

std::string hocr_start() {
  return skiff::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 Transitional//EN"
 "http://www.w3.org/TR/xhtml1/DTD/xhtml1-transitional.dtd">
<html xmlns="http://www.w3.org/1999/xhtml">
 <head>
  <title></title>
  <meta http-equiv="Content-Type" content="text/html; charset=utf-8" />
  <meta name="ocr-system" content="skiff {}" />
  <meta name="ocr-capabilities" content="ocr_page ocr_par ocr_line ocrx_word ocrp_dir ocrp_wconf" />
 </head>
 <body>
)",
                       version());
}

std::string hocr_page(const HocrPage& page, std::span<const TextLine> lines) {
  std::string html =
      skiff::format("  <div class=\"ocr_page\" id=\"page_{}\" title=\"{}{}; ppageno {}\">\n",
                    page.index + 1, page.file.empty() ? "" : "image " + hocr_path(page.file) + "; ",
                    hocr_bbox(Bounds::of(Size{page.width, page.height})), page.index);
  for (int number = 1; !lines.empty(); ++number) {
    size_t count = 1;
    while (count < lines.size() && lines[count].paragraph == lines[0].paragraph) ++count;
    html += hocr_paragraph(lines.first(count), skiff::format("{}_{}", page.index + 1, number));
    lines = lines.subspan(count);
  }
  return html + "  </div>\n";
}

std::string hocr_end() { return " </body>\n</html>\n"; }

}  // namespace skiff::vision
