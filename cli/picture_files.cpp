#include "cli/picture_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "cli/command.h"
#include "vision/text.h"

namespace skiff::cli {
namespace {

constexpr std::string_view kWritable[] = {".png", ".jpg", ".jpeg", ".bmp"};
/// Formats that Skiff cannot read are listed too: an error is better than a silent gap.
constexpr std::string_view kOtherPictures[] = {".jpe",  ".jfif", ".gif",  ".webp", ".tif", ".tiff",
                                               ".heic", ".heif", ".avif", ".jxl",  ".jp2", ".pdf"};

bool has_extension(const std::string& path, std::span<const std::string_view> extensions) {
  const std::string lower = vision::lower_case(path);
  return std::any_of(extensions.begin(), extensions.end(),
                     [&](std::string_view extension) { return lower.ends_with(extension); });
}

std::string inside(const std::string& folder, const std::string& name) {
  return folder + (folder.ends_with('/') ? "" : "/") + name;
}

/// The same for every path to one file, and zeros where there is none.
std::pair<dev_t, ino_t> identity(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return {};
  return {status.st_dev, status.st_ino};
}

}  // namespace

std::vector<std::string> list_pictures(const std::vector<std::string>& arguments) {
  std::vector<std::string> pictures;
  for (const std::string& argument : arguments) {
    if (!is_folder(argument)) {
      pictures.push_back(argument);
      continue;
    }
    const size_t before = pictures.size();
    for (const std::string& name : list_folder(argument)) {
      const bool is_picture = has_extension(name, kWritable) || has_extension(name, kOtherPictures);
      // macOS leaves a hidden "._a.jpg" beside each "a.jpg".
      if (is_picture && !name.starts_with('.')) pictures.push_back(inside(argument, name));
    }
    if (pictures.size() == before) pictures.push_back(argument);  // to be reported in its turn
  }
  return pictures;
}

Destination::Destination(const std::string& target, const std::vector<std::string>& pictures) {
  if (target.empty()) return;
  const bool is_one_file = has_extension(target, kWritable) && !is_folder(target);
  if (is_one_file && pictures.size() > 1) {
    throw UsageError(skiff::format("'{}' is one file, but there are {} pictures; name a folder",
                                   target, pictures.size()));
  }
  if (!is_one_file && !is_folder(target) && has_extension(target, kOtherPictures)) {
    throw UsageError(skiff::format("cannot write '{}': name a .png, .jpg or .bmp file", target));
  }
  std::set<std::pair<dev_t, ino_t>> originals;
  for (const std::string& picture : pictures) originals.insert(identity(picture));
  originals.erase({0, 0});

  std::set<std::string> taken;
  for (const std::string& picture : pictures) {
    const std::string stem = name_of(picture).substr(0, name_of(picture).rfind('.'));
    std::string name = stem + ".png";
    for (int copy = 2; !taken.insert(vision::lower_case(name)).second; ++copy) {
      name = skiff::format("{}_{}.png", stem, copy);
    }
    const std::string file = is_one_file ? target : inside(target, name);
    if (originals.contains(identity(file))) {
      throw UsageError(skiff::format("writing '{}' would overwrite one of the pictures", file));
    }
    files_.emplace(picture, file);
  }
}

void Destination::write(const std::string& picture, const vision::Image& image) const {
  make_folders(folder_of(file_for(picture)));
  image.write(file_for(picture));
}

}  // namespace skiff::cli
