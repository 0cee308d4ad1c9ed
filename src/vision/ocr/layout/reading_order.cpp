#include "vision/ocr/layout/reading_order.h"

#include <algorithm>

#include "vision/ocr/layout/columns.h"
#include "vision/ocr/layout/upright.h"

namespace skiff::vision {
namespace {

bool ends_sentence(const TextRow& row) {
  const std::string& text = row.cells.back().line->text;
  return std::ranges::any_of(std::array{".", "!", "?", ":", "。", "！", "？", "؟"},
                             [&](const char* mark) { return text.ends_with(mark); });
}

/// What a block's rows are compared with.
struct BlockMeasures {
  BlockMeasures(const PlacedLines& block, const std::vector<TextRow>& rows)
      : height(median_height(block)) {
    std::vector<float> pitches = {INFINITY};
    for (size_t i = 0; i < rows.size(); ++i) {
      bounds.include(rows[i]);
      if (i > 0) pitches.push_back(rows[i].centre().y - rows[i - 1].centre().y);
    }
    std::ranges::sort(pitches);
    pitch = pitches[(pitches.size() - 1) / 3];
  }

  Bounds bounds;
  float height;
  float pitch = 0;  ///< a small one, as half of the rows may start a paragraph
};

/// After a blank, at another size, at an indent, or after a short line that ends a sentence.
bool starts_paragraph(const TextRow& above, const TextRow& row, const BlockMeasures& block) {
  const bool is_table = above.cells.size() > 1 && row.cells.size() > 1;
  const auto [low, high] = std::minmax(
      above, row, [](const TextRow& a, const TextRow& b) { return a.height() < b.height(); });
  const float pitch = is_table ? block.pitch : std::min(block.pitch, 2 * block.height);
  const float larger = std::max(low.height() / block.height, 1.0F);
  if (row.centre().y - above.centre().y > larger * (pitch + 0.45F * block.height)) return true;
  if (above.cells.size() > 1) return false;
  // A word or two may be low only for lack of tall letters.
  if (high.height() > 1.45F * low.height() && low.width() > 6 * high.height()) return true;
  const float short_of = block.bounds.right - 0.2F * block.bounds.width();
  return ends_sentence(above) && (row.left > above.left + 0.6F * block.height ||
                                  above.right < std::min(row.right, short_of));
}

void append_block(const PlacedLines& block, std::vector<TextLine>& sorted) {
  const std::vector<TextRow> rows = rows_of(block);
  const BlockMeasures measures(block, rows);
  int paragraph = sorted.empty() ? -1 : sorted.back().paragraph;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i == 0 || starts_paragraph(rows[i - 1], rows[i], measures)) ++paragraph;
    const int row = sorted.empty() ? 0 : sorted.back().row + 1;
    for (const PlacedLine& cell : rows[i].cells) {
      TextLine& line = sorted.emplace_back(*cell.line);
      line.paragraph = paragraph;
      line.row = row;
    }
  }
}

}  // namespace

void sort_for_reading(std::vector<TextLine>& lines) {
  std::vector<TextLine> sorted;
  while (!lines.empty()) {
    const std::vector<TextLine> parallel = take_parallel_lines(lines);
    for (const PlacedLines& block : split_into_blocks(place_upright(parallel))) {
      append_block(block, sorted);
    }
  }
  lines = std::move(sorted);
}

}  // namespace skiff::vision
