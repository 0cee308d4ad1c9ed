#include "vision/ocr/recognize/dictionary.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "vision/text.h"

namespace skiff::vision {
namespace {

/// What looks wrong with the first entry that does. Empty if none does.
std::string find_stray_entry(const std::vector<std::string>& entries) {
  std::set<std::string_view> seen;
  for (size_t i = 0; i < entries.size(); ++i) {
    const std::string& entry = entries[i];
    const bool is_last_space = entry == " " && i + 1 == entries.size();
    const char* fault = nullptr;
    if (entry.empty()) {
      fault = "is blank";
    } else if (!seen.insert(entry).second && !is_last_space) {
      fault = "repeats an earlier one";
    } else if (entry.size() > 1 && code_points(entry).value_or(U"").size() == entry.size()) {
      // Such as "blank". Accents and emoji take several code points, but not in ASCII.
      fault = "has several characters";
    }
    if (fault != nullptr) return skiff::format("line {} {}", i + 1, fault);
  }
  return {};
}

/// Whether the last entry stands for the space that the model adds. PaddleOCR's English dictionary,
/// of the 95 printable ASCII characters, ends in a space of its own, and its models add another.
bool lists_added_space(const std::vector<std::string>& entries) {
  constexpr size_t kEnglishEntries = 95;
  return entries.back() == " " &&
         (entries.size() != kEnglishEntries + 1 || entries[kEnglishEntries - 1] == " ");
}

void check_no_line_is_extra(const std::vector<std::string>& entries, bool came_with_model) {
  const std::string stray = find_stray_entry(entries);
  const bool has_space = std::ranges::find(entries, " ") != entries.end();
  require(stray.empty() && (lists_added_space(entries) || (came_with_model && !has_space)),
          "the dictionary has {} entries, which is one too many{}, unless the recogniser has no "
          "class for a space after them; then set rec-space to no",
          entries.size(), stray.empty() ? "" : " (" + stray + ")");
}

}  // namespace

std::vector<std::string> fit_dictionary(const ClassNames& dictionary, int64_t classes,
                                        std::optional<bool> adds_space) {
  require(dictionary.classes.empty(), "the dictionary must be a list of characters, not a map");
  std::vector<std::string> entries = dictionary.entries;
  for (std::string& entry : entries) {  // a space is an entry, and never the end of one
    entry = trim(entry).empty() ? entry.substr(0, 1) : std::string(trim(entry));
  }
  // With too many entries for either kind of model, blank lines cannot be entries.
  const auto filled = std::ssize(entries) - std::ranges::count(entries, "");
  if (std::ssize(entries) >= classes && filled == classes - (adds_space.value_or(true) ? 2 : 1)) {
    std::erase(entries, "");
  }
  const int64_t added = classes - 1 - std::ssize(entries);
  require(
      !entries.empty() && (adds_space ? added == (*adds_space ? 1 : 0) : added == 0 || added == 1),
      "the dictionary has {} entries, but a recogniser with {} classes needs {}", entries.size(),
      classes, classes - (adds_space.value_or(true) ? 2 : 1));
  if (added == 0 && !adds_space) check_no_line_is_extra(entries, !dictionary.are_lines);

  // No model learns an empty character, so an editor has stripped a space there.
  std::ranges::replace(entries, std::string(), std::string(" "));
  entries.insert(entries.begin(), "");
  entries.resize(classes, " ");
  return entries;
}

}  // namespace skiff::vision
