// The names of a model's classes.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "skiff/model_analysis.h"

namespace skiff::vision {

/// A UTF-8 file with one entry on each line. Spaces stay, as a dictionary may hold one.
std::vector<std::string> read_entries(const std::string& path);

/// Labels or a dictionary, as their source gives them.
struct ClassNames {
  std::vector<std::string> entries;
  /// Each entry's class, where the source is a map. Otherwise they are in order.
  std::vector<int64_t> classes;
  /// Whether they are a text file's lines, which may be numbered, blank, or another model's.
  bool are_lines = false;
};

ClassNames names_in_lines(std::string text);

/// Lines may start with their class, from 0 or 1 and in any order, or with a number that is part of
/// the name. Which it is may depend on the number of classes, so fit() decides.
class Labels {
 public:
  Labels() = default;
  explicit Labels(ClassNames names);

  /// Call it before any look-up, with 0 if the model does not tell how many classes it has. Throws
  /// Error if the names do not fit, or fit in two ways.
  void fit(int64_t classes);
  /// The same where only the graph tells. The last class needs no name if it is the background.
  void fit(const NmsClasses& nms);
  /// Empty for a class without a name. Throws Error for one beyond the last.
  std::string operator[](int index) const;
  const std::map<int64_t, std::string>& by_class() const { return by_class_; }

 private:
  void take_numbers();
  void fit_in_order(int64_t classes);
  void fit_by_number(int64_t classes);

  ClassNames names_;
  int64_t fitted_ = -1;
  std::map<int64_t, std::string> by_class_;
};

}  // namespace skiff::vision
