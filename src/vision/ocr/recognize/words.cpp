#include "vision/ocr/recognize/words.h"

#include <algorithm>

#include "vision/ocr/recognize/bidi.h"
#include "vision/text.h"

namespace skiff::vision {
namespace {

char32_t first_code_point(std::string_view text) {
  const std::u32string points = code_points(text).value_or(U"");
  return points.empty() ? U'?' : points[0];
}

/// The blocks of Chinese and Japanese, which have no spaces between words.
bool is_ideographic(char32_t point) {
  return (point >= 0x2E80 && point <= 0x9FFF) || (point >= 0xF900 && point <= 0xFAFF) ||
         (point >= 0x20000 && point <= 0x3FFFF);
}

/// Without spaces at the ends, or two in a row.
std::vector<Letter> with_single_spaces(const std::vector<Letter>& letters) {
  std::vector<Letter> kept;
  for (const Letter& letter : letters) {
    if (letter.text != " " || (!kept.empty() && kept.back().text != " ")) kept.push_back(letter);
  }
  if (!kept.empty() && kept.back().text == " ") kept.pop_back();
  return kept;
}

struct LetterSpan {
  float from;
  float to;
};

/// A CTC model marks a letter near its middle. It reaches halfway to the next, or most of the way
/// to a space, but no further than a letter is wide.
LetterSpan span_of(const std::vector<Letter>& letters, size_t i, bool is_wide, float line_end) {
  const float place = std::clamp(letters[i].place, 0.0F, line_end);
  const float most = is_wide ? 0.45F : 0.38F;
  const auto reach = [&](size_t other) {
    if (other >= letters.size()) return most;
    const float share = letters[other].text == " " ? 0.75F : 0.5F;
    return std::min(share * std::abs(letters[other].place - place), most);
  };
  return {std::max(place - reach(i - 1), 0.0F), std::min(place + reach(i + 1), line_end)};
}

class WordBuilder {
 public:
  explicit WordBuilder(const LineBox& line) : line_(line) {}

  void add(std::string_view text, float probability, LetterSpan span) {
    span_ = text_.empty()
                ? span
                : LetterSpan{std::min(span_.from, span.from), std::max(span_.to, span.to)};
    text_ += text;
    sum_ += probability;
    ++count_;
  }
  void finish(std::vector<TextWord>& words) {
    if (count_ > 0) {
      words.push_back(
          {text_, sum_ / static_cast<float>(count_), line_.part(span_.from, span_.to).corners()});
    }
    *this = WordBuilder(line_);
  }

 private:
  LineBox line_;
  std::string text_;
  LetterSpan span_ = {};
  float sum_ = 0;
  int count_ = 0;
};

std::u32string points_of(const std::vector<Letter>& letters) {
  std::u32string points;
  for (const Letter& letter : letters) points += first_code_point(letter.text);
  return points;
}

TextLine spell_line(const SeenLine& seen, bool page_is_right_to_left) {
  const std::vector<Letter> letters = with_single_spaces(seen.letters);
  const std::u32string points = points_of(letters);
  const ScriptCounts counts = count_scripts(points);
  TextLine line = {.corners = seen.box.corners()};
  line.right_to_left = counts.right_to_left > (page_is_right_to_left ? 0 : counts.left_to_right);
  WordBuilder word(seen.box);
  for (const auto& [index, mirror] : logical_order(points, line.right_to_left)) {
    const Letter& letter = letters[index];
    const std::string_view text = mirror != '\0' ? std::string_view(&mirror, 1) : letter.text;
    const bool is_wide = is_ideographic(points[index]);
    line.text += text;
    line.score += letter.probability / static_cast<float>(letters.size());
    if (text == " " || is_wide) word.finish(line.words);
    if (text == " ") continue;
    word.add(text, letter.probability, span_of(letters, index, is_wide, seen.box.aspect()));
    if (is_wide) word.finish(line.words);
  }
  word.finish(line.words);
  line.score = std::min(line.score, 1.0F);
  return line;
}

}  // namespace

std::vector<TextLine> spell_lines(std::span<const SeenLine> lines) {
  std::u32string page;
  for (const SeenLine& line : lines) page += points_of(line.letters);
  const ScriptCounts counts = count_scripts(page);
  std::vector<TextLine> spelt;
  for (const SeenLine& line : lines) {
    spelt.push_back(spell_line(line, counts.right_to_left > counts.left_to_right));
  }
  return spelt;
}

}  // namespace skiff::vision
