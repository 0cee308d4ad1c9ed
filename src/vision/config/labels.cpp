#include "vision/config/labels.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/parse.h"
#include "vision/text.h"

namespace skiff::vision {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kAfterNumber = " \t:,;";

/// From "7 cock", "7: cock", "7,cock" or "7. cock".
struct NumberedLine {
  int64_t number = -1;  ///< negative where the line has none
  std::string name;
};

/// A spreadsheet quotes a name that holds a comma.
std::string unquoted(std::string_view name) {
  const bool is_quoted =
      name.size() > 2 && name.front() == '"' && name.find('"', 1) == name.size() - 1;
  return std::string(is_quoted ? name.substr(1, name.size() - 2) : name);
}

NumberedLine split_number(std::string_view line) {
  const size_t digits = line.find_first_not_of(kDigits);
  if (digits == 0 || digits > 9) return {};
  const size_t end = digits + (line[digits] == '.' || line[digits] == ')' ? 1 : 0);
  const size_t start = line.find_first_not_of(kAfterNumber, end);
  if (start == end || start == std::string_view::npos) return {};
  return {*parse_integer<int64_t>(line.substr(0, digits)), unquoted(line.substr(start))};
}

/// "n01514668 cock"
bool has_wordnet_id(const std::string& line) {
  return line.starts_with('n') && line.find_first_not_of(kDigits, 1) == 9 &&
         line.find_first_of(kAfterNumber) == 9;
}

/// "1 star", "2 stars" and "3 stars" differ only by their numbers. Real lists repeat a few names:
/// ImageNet's has two cranes, and COCO's calls its unused classes "N/A".
bool are_many_alike(const std::vector<std::string>& names) {
  std::set<std::string_view> distinct;
  size_t repeats = 0;
  for (std::string_view name : names) {
    if (is_among(lower_case(std::string(name)), "n/a ??? unused")) continue;
    if (name.size() > 2 && name.ends_with('s')) name.remove_suffix(1);
    repeats += distinct.insert(name).second ? 0 : 1;
  }
  return repeats * 3 >= names.size();
}

}  // namespace

std::vector<std::string> read_entries(const std::string& path) {
  std::vector<std::string> lines = read_lines(path);
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  require(!lines.empty(), "'{}' is empty", path);
  for (size_t i = 0; i < lines.size(); ++i) {
    require(code_points(lines[i]) && lines[i].find('\0') == std::string::npos,
            "line {} of '{}' is not UTF-8 text; save the file as UTF-8", i + 1, path);
  }
  return lines;
}

ClassNames names_in_lines(std::string text) {
  std::erase(text, '\r');
  while (text.ends_with('\n')) text.pop_back();
  return {.entries = split(text, '\n'), .are_lines = true};
}

Labels::Labels(ClassNames names) : names_(std::move(names)) {
  std::vector<std::string>& entries = names_.entries;
  for (std::string& name : entries) name = std::string(trim(name));
  if (names_.are_lines) {
    while (!entries.empty() && entries.back().empty()) entries.pop_back();
    take_numbers();
  }
  const auto may_lose_id = [](const std::string& name) {
    return name.empty() || has_wordnet_id(name);
  };
  if (!std::ranges::all_of(entries, may_lose_id)) return;
  for (std::string& name : entries) name.erase(0, name.find_first_not_of(kAfterNumber, 9));
}

/// Leaves the lines whole unless their numbers are classes.
void Labels::take_numbers() {
  ClassNames numbered = {.are_lines = true};
  bool has_heading = false;
  for (const std::string& line : names_.entries) {
    if (line.empty()) continue;
    auto [number, name] = split_number(line);
    if (number < 0) {
      if (has_heading || !numbered.entries.empty()) return;
      has_heading = true;
      continue;
    }
    numbered.classes.push_back(number);
    numbered.entries.push_back(std::move(name));
  }
  const auto count = static_cast<int64_t>(numbered.entries.size());
  if (count == 0 || are_many_alike(numbered.entries)) return;
  const auto [least, most] = std::ranges::minmax(numbered.classes);
  if (has_heading && (least != 0 || most != count - 1 || count < 2)) return;
  // Numbers as sparse as those of "7 up" and "501 jeans" count nothing.
  if (least > 1 && most > 2 * count) return;
  names_ = std::move(numbered);
}

void Labels::fit(int64_t classes) {
  if (classes == fitted_ || names_.entries.empty()) return;
  by_class_.clear();
  if (names_.classes.empty()) {
    fit_in_order(classes);
  } else {
    fit_by_number(classes);
  }
  fitted_ = classes;
}

void Labels::fit(const NmsClasses& nms) {
  // A toolkit's own list starts at class 0, and may name fewer classes than the network scores.
  if (!names_.are_lines || names_.entries.empty() || nms.count == 0) return fit(0);
  if (nms.may_drop_background) {
    fit(0);
    return require(std::ssize(names_.entries) <= nms.count,
                   "there are {} labels, but the model has {} classes", names_.entries.size(),
                   nms.count);
  }
  const bool names_background =
      lower_case(names_.entries.back()).find("background") != std::string::npos;
  fit(nms.skips_last && !names_background ? nms.count - 1 : nms.count);
}

/// A blank line is a class without a name, or nothing. The count tells which.
void Labels::fit_in_order(int64_t classes) {
  const std::vector<std::string>& entries = names_.entries;
  const auto count = static_cast<int64_t>(entries.size());
  const int64_t blanks = names_.are_lines ? std::ranges::count(entries, "") : 0;
  require(classes > 0 || blanks == 0,
          "line {} of the labels is blank, which may or may not be a class; name it or delete it",
          std::ranges::find(entries, "") - entries.begin() + 1);
  require(classes == 0 || classes == count || classes == count - blanks,
          "there are {} labels, but the model has {} classes", count - blanks, classes);
  for (const std::string& name : entries) {
    if (!name.empty() || blanks == 0 || classes == count) by_class_.emplace(by_class_.size(), name);
  }
}

void Labels::fit_by_number(int64_t classes) {
  const auto count = static_cast<int64_t>(names_.entries.size());
  const auto [least, most] = std::ranges::minmax(names_.classes);
  const bool has_gaps = most - least + 1 != count;
  const bool counts_from_one = names_.are_lines && least == 1 && !has_gaps && classes == count;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t number = names_.classes[i];
    require(by_class_.emplace(number - (counts_from_one ? 1 : 0), names_.entries[i]).second,
            "two labels have the number {}", number);
  }
  if (counts_from_one) return;
  require(classes == 0 || least > 0 || has_gaps || classes == count,
          "there are {} labels, but the model has {} classes", count, classes);
  require(classes == 0 || most < classes,
          "one label has the number {}, but the model's classes are 0 to {}; begin each line with "
          "its class",
          most, classes - 1);
  require(!names_.are_lines || least == 0 || most == classes - 1,
          "the labels' numbers begin at {}, so they may count from 0 or from 1; add a line for "
          "class 0, or number them from 0",
          least);
}

std::string Labels::operator[](int index) const {
  if (const auto found = by_class_.find(index); found != by_class_.end()) return found->second;
  require(by_class_.empty() || index < std::max(fitted_, by_class_.rbegin()->first),
          "the model found class {}, but there are only {} labels", index, by_class_.size());
  return {};
}

}  // namespace skiff::vision
