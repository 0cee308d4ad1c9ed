#include "vision/labels.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "vision/text.h"

namespace skiff::vision {
namespace {

constexpr std::string_view kAfterNumber = " \t:,";

/// "7 cock", "7: cock" and "n01514668 cock".
bool is_numbered(const std::string& line, size_t index) {
  const size_t end = line.find_first_of(kAfterNumber);
  if (end == std::string::npos) return false;
  const bool is_wordnet_id =
      end == 9 && line[0] == 'n' && line.find_first_not_of("0123456789", 1) == end;
  return is_wordnet_id || line.substr(0, end) == std::to_string(index);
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

Labels::Labels(std::vector<std::string> lines) : names_(std::move(lines)) {
  for (std::string& name : names_) name = std::string(trim(name));
  while (!names_.empty() && names_.back().empty()) names_.pop_back();
  for (size_t i = 0; i < names_.size(); ++i) {
    if (!is_numbered(names_[i], i)) return;
  }
  for (std::string& name : names_) {
    name.erase(0, name.find_first_not_of(kAfterNumber, name.find_first_of(kAfterNumber)));
  }
}

void Labels::check_count(int64_t classes) const {
  require(names_.empty() || static_cast<int64_t>(names_.size()) == classes,
          "there are {} labels, but the model has {} classes", names_.size(), classes);
}

std::string Labels::operator[](int index) const {
  if (names_.empty()) return {};
  require(static_cast<size_t>(index) < names_.size(),
          "the model found class {}, but there are only {} labels", index, names_.size());
  return names_[index];
}

}  // namespace skiff::vision
