#include "vision/ocr/layout/columns.h"

#include <algorithm>
#include <optional>

namespace skiff::vision {
namespace {

/// Boxes are looser than their ink, by about this share of their height on each side.
constexpr float kBoxSlack = 0.2F;

struct Interval {
  float from;
  float to;

  float size() const { return to - from; }
  float middle() const { return (from + to) / 2; }
  Interval within(Interval other) const {
    return {std::max(from, other.from), std::min(to, other.to)};
  }
};

/// From the left, between and beside the lines.
std::vector<Interval> blanks_among(PlacedLines lines) {
  std::ranges::sort(lines, {}, &PlacedLine::left);
  std::vector<Interval> blanks;
  float reached = -INFINITY;
  for (const PlacedLine& line : lines) {
    const float slack = std::min(kBoxSlack * line.height(), line.width() / 4);
    if (line.left + slack > reached) blanks.push_back({reached, line.left + slack});
    reached = std::max(reached, line.right - slack);
  }
  blanks.push_back({reached, INFINITY});
  return blanks;
}

/// A part of the page, cut into rows.
struct RowedPart {
  explicit RowedPart(const PlacedLines& lines)
      : rows(rows_of(lines)), height(median_height(lines)) {
    std::vector<float> gaps;
    for (size_t i = 0; i < rows.size(); ++i) {
      blanks.push_back(blanks_among(rows[i].cells));
      if (i > 0) gaps.push_back(rows[i].top - rows[i - 1].bottom);
    }
    usual_gap = std::max(median_of(std::move(gaps)), 0.0F);
  }

  PlacedLines lines(size_t from, size_t end) const {
    PlacedLines all;
    for (size_t i = from; i < end; ++i) std::ranges::copy(rows[i].cells, std::back_inserter(all));
    return all;
  }
  bool is_gutter(Interval blank) const { return blank.size() >= 0.5F * height; }

  std::vector<TextRow> rows;
  float height;  ///< of a usual line
  std::vector<std::vector<Interval>> blanks;
  float usual_gap = 0;
};

struct Gutter {
  Interval blank;
  size_t first_row;
  size_t end_row;
};

/// Whether all columns end above this row, although it may not cross their gutter: at a wide blank
/// across the page, as above a footer, or at a large heading with blank paper beside it.
bool starts_section(const RowedPart& part, size_t index, float gutter) {
  const TextRow& row = part.rows[index];
  const float gap = (row.top - part.rows[index - 1].bottom - part.usual_gap) / part.height;
  const auto spans_gutter = [&](const Bounds& other) {
    return other.left < gutter && other.right > gutter;
  };
  if (gap > 2.5F && !(spans_gutter(row) && spans_gutter(part.rows[index - 1]))) return true;
  if (gap < 0.5F || row.cells.size() > 1 || row.height() < 1.25F * part.height) return false;
  const auto below = std::span(part.rows).subspan(index + 1);
  Bounds next;
  for (const TextRow& other : below.first(std::min<size_t>(below.size(), 2))) next.include(other);
  return below.empty() || spans_gutter(next);
}

/// Narrows the gutter to the widest part that this row leaves of it, if that is enough.
bool passes_row(const RowedPart& part, size_t row, Interval& gutter) {
  Interval widest = {0, 0};
  for (const Interval blank : part.blanks[row]) {
    if (blank.within(gutter).size() > widest.size()) widest = blank.within(gutter);
  }
  if (part.is_gutter(widest)) gutter = widest;
  return part.is_gutter(widest);
}

Gutter follow_gutter(const RowedPart& part, size_t row, Interval blank) {
  Gutter gutter = {blank, row, row + 1};
  while (gutter.end_row < part.rows.size() &&
         !starts_section(part, gutter.end_row, gutter.blank.middle()) &&
         passes_row(part, gutter.end_row, gutter.blank)) {
    ++gutter.end_row;
  }
  while (gutter.first_row > 0 && !starts_section(part, gutter.first_row, gutter.blank.middle()) &&
         passes_row(part, gutter.first_row - 1, gutter.blank)) {
    --gutter.first_row;
  }
  return gutter;
}

/// A heading or a page's header belongs to no column, even where it lies above only one.
Gutter without_heading(const RowedPart& part, Gutter gutter) {
  for (size_t row = gutter.first_row; row + 1 < gutter.end_row; ++row) {
    if (part.rows[row].cells.size() > 1 || row > gutter.first_row + 2) break;
    const float gap = part.rows[row + 1].top - part.rows[row].bottom - part.usual_gap;
    const bool is_large = part.rows[row].height() >= 1.25F * part.height;
    if (is_large || gap > 0.5F * part.height) gutter.first_row = row + 1;
  }
  return gutter;
}

/// The longest come first. Lines of neighbouring columns need not share a row, so each row is
/// taken together with the next.
std::vector<Gutter> find_gutters(const RowedPart& part) {
  std::vector<Gutter> gutters;
  std::vector<Gutter> open;
  for (size_t row = 0; row + 1 < part.rows.size(); ++row) {
    std::erase_if(open, [&](const Gutter& gutter) { return gutter.end_row <= row; });
    for (const Interval blank : blanks_among(part.lines(row, row + 2))) {
      const auto is_known = [&](const Gutter& other) {
        return other.blank.within(blank).size() > 0;
      };
      if (std::isinf(blank.size()) || !part.is_gutter(blank) ||
          std::ranges::any_of(open, is_known)) {
        continue;
      }
      gutters.push_back(without_heading(part, open.emplace_back(follow_gutter(part, row, blank))));
    }
  }
  std::ranges::stable_sort(gutters, std::greater(),
                           [](const Gutter& gutter) { return gutter.end_row - gutter.first_row; });
  return gutters;
}

PlacedLines lines_within(PlacedLines lines, Interval strip) {
  std::erase_if(lines, [&](const PlacedLine& line) {
    return line.centre().x < strip.from || line.centre().x >= strip.to;
  });
  return lines;
}

/// Prices, dates and quantities belong to their rows.
bool is_figures(const PlacedLines& lines) {
  size_t digits = 0;
  size_t all = 0;
  for (const PlacedLine& placed : lines) {
    const std::string& text = placed.line->text;
    digits += std::ranges::count_if(text, [](char byte) { return byte >= '0' && byte <= '9'; });
    all += text.size();
  }
  return 5 * digits > 2 * all;
}

/// Most of its rows have several words, and come near the column's width.
bool is_running_text(const PlacedLines& lines) {
  constexpr float kLeastHeights = 6;  // about 15 letters
  const std::vector<TextRow> rows = rows_of(lines);
  const float height = median_height(lines);
  float widest = 0;
  for (const TextRow& row : rows) widest = std::max(widest, row.width());
  const auto full = std::ranges::count_if(rows, [&](const TextRow& row) {
    const TextLine& first = *row.cells[0].line;
    const bool is_one_word = row.cells.size() == 1 && first.words.size() == 1;
    const bool is_label = first.text.ends_with(':');
    return row.width() >= std::max(kLeastHeights * height, 0.6F * widest) && !is_label &&
           !(is_one_word && first.text.front() > 0);  // other scripts may have no spaces
  });
  return rows.size() >= 2 && 2 * full >= std::ssize(rows) && !is_figures(lines);
}

/// Whether most rows of the side that has fewer are level with none of the other.
bool are_independent(const PlacedLines& left, const PlacedLines& right, float height) {
  std::vector<TextRow> few = rows_of(left);
  std::vector<TextRow> many = rows_of(right);
  if (few.size() > many.size()) few.swap(many);
  const auto depth = [](const TextRow& row) { return row.centre().y; };
  const auto level = std::ranges::count_if(few, [&](const TextRow& row) {
    const auto next = std::ranges::lower_bound(many, depth(row) - 0.25F * height, {}, depth);
    return next != many.end() && depth(*next) <= depth(row) + 0.25F * height;
  });
  return few.size() >= 3 && 5 * level < 3 * std::ssize(few) && !is_figures(left) &&
         !is_figures(right);
}

/// The columns that the gutter and those beside it divide; none if it is a table's.
std::vector<PlacedLines> columns_at(const RowedPart& part, const Gutter& gutter) {
  const PlacedLines lines = part.lines(gutter.first_row, gutter.end_row);
  std::vector<PlacedLines> columns;
  float from = -INFINITY;
  for (const Interval blank : blanks_among(lines)) {
    if (std::isinf(blank.from) || !part.is_gutter(blank)) continue;
    columns.push_back(lines_within(lines, {from, blank.middle()}));
    from = blank.middle();
  }
  if (columns.size() > 1 && lines.size() > 2 * columns.size() &&
      std::ranges::all_of(columns, is_running_text)) {
    return columns;
  }
  columns = {lines_within(lines, {-INFINITY, gutter.blank.middle()}),
             lines_within(lines, {gutter.blank.middle(), INFINITY})};
  if (!are_independent(columns[0], columns[1], part.height)) columns.clear();
  return columns;
}

/// What lies above the first gutter that divides columns, those, and the rest. Empty without one.
std::vector<PlacedLines> cut_at_columns(const PlacedLines& lines) {
  const RowedPart part(lines);
  for (const Gutter& gutter : find_gutters(part)) {
    std::vector<PlacedLines> parts = columns_at(part, gutter);
    if (parts.empty()) continue;
    parts.insert(parts.begin(), part.lines(0, gutter.first_row));
    parts.push_back(part.lines(gutter.end_row, part.rows.size()));
    return parts;
  }
  return {};
}

}  // namespace

std::vector<PlacedLines> split_into_blocks(PlacedLines lines) {
  std::vector<PlacedLines> blocks;
  std::vector<PlacedLines> waiting = {std::move(lines)};  // the next to read is the last
  while (!waiting.empty()) {
    PlacedLines next = std::move(waiting.back());
    waiting.pop_back();
    const std::vector<PlacedLines> parts = cut_at_columns(next);
    waiting.insert(waiting.end(), parts.rbegin(), parts.rend());
    if (parts.empty() && !next.empty()) blocks.push_back(std::move(next));
  }
  return blocks;
}

}  // namespace skiff::vision
