// The names of a model's classes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace skiff::vision {

/// A UTF-8 file with one entry on each line. Spaces stay, as a dictionary may hold one.
std::vector<std::string> read_entries(const std::string& path);

class Labels {
 public:
  Labels() = default;
  /// Where every line starts with its own index or a WordNet id, that is dropped.
  explicit Labels(std::vector<std::string> lines);

  /// Throws Error unless there are no names, or `classes` of them.
  void check_count(int64_t classes) const;
  size_t size() const { return names_.size(); }
  /// Empty where there are no names. Throws Error where there are too few.
  std::string operator[](int index) const;

 private:
  std::vector<std::string> names_;
};

}  // namespace skiff::vision
