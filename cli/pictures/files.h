// The files that the picture commands read and write.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "skiff/vision/image.h"

namespace skiff::cli {

/// Each argument that is not a folder, and the pictures in each folder. It warns of what it passes
/// over. That includes the drawings that an earlier run left at one of the `targets` of --draw and
/// --mask.
std::vector<std::string> list_pictures(const std::vector<std::string>& arguments,
                                       const std::vector<std::string>& targets = {});

/// Which page of which file.
struct PageName {
  std::string file;
  int number = 0;  ///< from 1
  int count = 0;   ///< 0 for a file that did not open

  /// "'a.png'", or "page 2 of 'a.pdf'" where there are several.
  std::string text() const;
};

/// Where a flag such as --draw puts its results: in the one file that it names, or in a folder, as
/// PNG files named after the pictures. Pages get their numbers: "scan-01.png", "scan-02.png".
class DrawingFiles {
 public:
  /// An empty `target` writes nothing. Throws UsageError where it would overwrite one of the
  /// `pictures`, or any file but an earlier drawing.
  DrawingFiles(const std::string& target, const std::vector<std::string>& pictures);

  explicit operator bool() const { return !files_.empty(); }
  bool shares_a_file_with(const DrawingFiles& other) const;
  /// Returns the file's path.
  std::string write(const PageName& page, const vision::Image& image);

 private:
  /// `stem` and `extension`, with a number between if another drawing of this run has that path.
  std::string claim(const std::string& stem, const std::string& extension);
  void check_may_write(const std::string& file) const;

  std::map<std::string, std::string> files_;  ///< by picture
  std::set<std::string> claimed_;
  std::set<std::pair<uint64_t, uint64_t>> originals_;
};

}  // namespace skiff::cli
