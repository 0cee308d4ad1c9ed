// The files that the picture commands read and write.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "skiff/vision/image.h"

namespace skiff::cli {

/// Each argument that is not a folder, and the files in each folder that are named like pictures.
std::vector<std::string> list_pictures(const std::vector<std::string>& arguments);

/// Where a flag such as --draw puts its results: in the one file that it names, or in a folder, as
/// PNG files named after the pictures.
class Destination {
 public:
  /// An empty `target` writes nothing. Throws UsageError where a picture would be overwritten.
  Destination(const std::string& target, const std::vector<std::string>& pictures);

  explicit operator bool() const { return !files_.empty(); }
  const std::string& file_for(const std::string& picture) const { return files_.at(picture); }
  void write(const std::string& picture, const vision::Image& image) const;

 private:
  std::map<std::string, std::string> files_;
};

}  // namespace skiff::cli
