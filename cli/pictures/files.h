// The files that the picture commands read and write.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "skiff/vision/image.h"

namespace skiff::cli {

/// Each argument that is not a folder, and the pictures in each folder. It warns of what it passes
/// over. That includes the drawings that an earlier run left at one of the `targets` of --draw and
/// --mask.
std::vector<std::string> list_pictures(const std::vector<std::string>& arguments,
                                       const std::vector<std::string>& targets = {});

/// Where a flag such as --draw puts its results: in the one file that it names, or in a folder, as
/// PNG files named after the pictures.
class DrawingFiles {
 public:
  /// An empty `target` writes nothing. Throws UsageError where it would overwrite one of the
  /// `pictures`, or any file but an earlier drawing.
  DrawingFiles(const std::string& target, const std::vector<std::string>& pictures);

  explicit operator bool() const { return !files_.empty(); }
  const std::string& file_for(const std::string& picture) const { return files_.at(picture); }
  bool shares_a_file_with(const DrawingFiles& other) const;
  void write(const std::string& picture, const vision::Image& image) const;

 private:
  std::map<std::string, std::string> files_;
};

}  // namespace skiff::cli
