#include "vision/ocr/recognize/bidi.h"

#include <algorithm>
#include <cstdint>
#include <string>

namespace skiff::vision {
namespace {

/// Unicode's Bidi_Class, as far as it matters here, by the letters of scripts/bidi_table.py.
enum BidiClass : char {
  kLeftLetter = 'L',
  kRightLetter = 'R',
  kDigit = 'D',
  kDigitSeparator = 'S',  ///< as in 1,5 and 12:30
  kDigitAffix = 'A',      ///< as in $5 and 5%
  kCombiningMark = 'M',
  kNeutral = 'N',
};

#include "vision/ocr/recognize/bidi_table.inc"  // kBidiStarts, kBidiClasses

char bidi_class_of(char32_t point) {
  return kBidiClasses[std::ranges::upper_bound(kBidiStarts, point) - std::begin(kBidiStarts) - 1];
}

/// A number takes in its separators and affixes, and a mark goes with its letter.
std::string resolved_classes(std::u32string_view text) {
  std::string classes;
  for (const char32_t point : text) classes += bidi_class_of(point);
  const auto at = [&](size_t i) { return i < classes.size() ? classes[i] : char{kNeutral}; };
  for (size_t i = 0; i < classes.size(); ++i) {
    const bool after_digit = at(i - 1) == kDigit;
    const bool before_digit = at(i + 1) == kDigit;
    if ((classes[i] == kDigitSeparator && after_digit && before_digit) ||
        (classes[i] == kDigitAffix && (after_digit || before_digit))) {
      classes[i] = kDigit;
    } else if (classes[i] == kCombiningMark) {  // which stands left of a right-to-left letter
      const bool leads = at(classes.find_first_not_of(kCombiningMark, i)) == kRightLetter;
      classes[i] = leads ? char{kRightLetter} : at(i - 1);
    }
  }
  return classes;
}

/// Calls visit(from, end) for each longest run from a `first` class to one of `last`, with no
/// `stop` in it.
template <class Visit>
void for_each_run(const std::string& classes, char first, std::string_view last, char stop,
                  const Visit& visit) {
  for (size_t from = classes.find(first); from != std::string::npos;) {
    const size_t end = classes.find_last_of(last, classes.find(stop, from)) + 1;
    visit(from, end);
    from = classes.find(first, end);
  }
}

/// 0 stays in place, 1 is reversed, and 2 keeps its order within that.
std::vector<uint8_t> embedding_levels(const std::string& classes, bool is_right_to_left) {
  std::vector<uint8_t> levels(classes.size(), is_right_to_left ? 1 : 0);
  const auto raise = [&](size_t from, size_t end) {
    for (size_t i = from; i < end; ++i) ++levels[i];
  };
  if (is_right_to_left) {
    for_each_run(classes, kLeftLetter, "LD", kRightLetter, raise);
  } else {
    for_each_run(classes, kRightLetter, "R", kLeftLetter, raise);
  }
  for (size_t i = 0; i < classes.size(); ++i) {
    if (classes[i] == kDigit && levels[i] == 1) levels[i] = 2;
  }
  return levels;
}

/// Brackets in right-to-left text are drawn mirrored. Some models give the shape and others the
/// meaning, so they are turned round only if most face away from their words.
void mirror_brackets(std::u32string_view visual, const std::vector<uint8_t>& levels,
                     std::vector<LogicalLetter>& order) {
  constexpr std::u32string_view kPairs = U"()[]{}";
  const auto is_gap = [&](size_t i) { return i >= order.size() || visual[order[i].index] == U' '; };
  int facing_away = 0;
  for (size_t i = 0; i < order.size(); ++i) {
    const size_t kind = kPairs.find(visual[order[i].index]);
    if (kind == std::u32string_view::npos || levels[order[i].index] != 1) continue;
    order[i].mirror = static_cast<char>(kPairs[kind ^ 1]);
    const int starts_word = (is_gap(i - 1) ? 1 : 0) - (is_gap(i + 1) ? 1 : 0);
    facing_away += kind % 2 == 0 ? -starts_word : starts_word;
  }
  if (facing_away > 0) return;
  for (LogicalLetter& letter : order) letter.mirror = '\0';
}

}  // namespace

ScriptCounts count_scripts(std::u32string_view text) {
  ScriptCounts counts;
  for (const char32_t point : text) {
    const char kind = bidi_class_of(point);
    counts.left_to_right += kind == kLeftLetter ? 1 : 0;
    counts.right_to_left += kind == kRightLetter ? 1 : 0;
  }
  return counts;
}

std::vector<LogicalLetter> logical_order(std::u32string_view visual, bool is_right_to_left) {
  const std::vector<uint8_t> levels = embedding_levels(resolved_classes(visual), is_right_to_left);
  std::vector<LogicalLetter> order;
  for (size_t i = 0; i < visual.size(); ++i) order.push_back({i});
  for (const int level : {2, 1}) {
    const auto is_within = [&](const LogicalLetter& letter) {
      return levels[letter.index] >= level;
    };
    for (auto from = order.begin(); from != order.end();) {
      from = std::find_if(from, order.end(), is_within);
      const auto end = std::find_if_not(from, order.end(), is_within);
      std::reverse(from, end);
      from = end;
    }
  }
  mirror_brackets(visual, levels, order);
  return order;
}

}  // namespace skiff::vision
