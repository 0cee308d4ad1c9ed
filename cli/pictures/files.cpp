#include "cli/pictures/files.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/ascii.h"
#include "base/error.h"
#include "base/file.h"
#include "base/file_ledger.h"
#include "cli/command.h"
#include "cli/folders.h"
#include "cli/output.h"
#include "cli/pictures/drawing_seal.h"
#include "platform/path.h"
#include "vision/image/codec.h"

namespace skiff::cli {
namespace {

constexpr std::string_view kWritable[] = {".png", ".jpg", ".jpeg", ".bmp"};
/// Formats that Skiff cannot read are listed too: an error is better than a silent gap.
constexpr std::string_view kOtherPictures[] = {".jpe",  ".jfif", ".gif",  ".webp", ".tif", ".tiff",
                                               ".heic", ".heif", ".avif", ".jxl",  ".jp2", ".pdf"};

bool has_extension(const std::string& path, std::span<const std::string_view> extensions) {
  const std::string lower = lower_case(path);
  return std::any_of(extensions.begin(), extensions.end(),
                     [&](std::string_view extension) { return lower.ends_with(extension); });
}

/// The same for every path to one file, and zeros where there is none.
std::pair<uint64_t, uint64_t> identity(const std::string& path) {
  const platform::FileStatus status = platform::file_status(path).value_or(platform::FileStatus());
  return {status.device, status.inode};
}

/// One that only has the name gets its error when it is read.
bool is_picture(const FolderEntry& entry) {
  const bool has_the_name =
      has_extension(entry.name, kWritable) || has_extension(entry.name, kOtherPictures);
  return vision::starts_a_picture(entry.start) ||
         (has_the_name && !entry.name.starts_with('.') && !is_folder(entry.path));
}

bool is_earlier_drawing(const FolderEntry& entry, const std::vector<std::string>& targets) {
  const auto leads_here = [&](const std::string& target) {
    return is_same_file(target, entry.path) || is_same_file(target, folder_of(entry.path));
  };
  return !entry.start.empty() && std::ranges::any_of(targets, leads_here) && is_drawing(entry.path);
}

bool may_draw_over(const std::string& file) {
  return !is_file(file) || peek_at_file(file, 1).empty() || is_drawing(file);
}

/// One spelling for a file that need not exist yet.
std::filesystem::path real_name(const std::string& file) {
  return std::filesystem::weakly_canonical(std::filesystem::absolute(platform::to_path(file)));
}

}  // namespace

std::vector<std::string> list_pictures(const std::vector<std::string>& arguments,
                                       const std::vector<std::string>& targets) {
  std::vector<std::string> pictures;
  for (const std::string& argument : arguments) {
    if (!is_folder(argument)) {
      pictures.push_back(argument);
      continue;
    }
    const size_t before = pictures.size();
    for (const FolderEntry& entry : list_entries(argument)) {
      if (!is_picture(entry)) {
        pass_over(entry, "a JPEG, PNG or BMP picture");
      } else if (is_earlier_drawing(entry, targets)) {
        print_warnings({skiff::format("passed over '{}', which an earlier run drew", entry.path)});
      } else {
        note_input(entry.path);
        pictures.push_back(entry.path);
      }
    }
    if (pictures.size() == before) pictures.push_back(argument);  // to be reported in its turn
  }
  return pictures;
}

DrawingFiles::DrawingFiles(const std::string& target, const std::vector<std::string>& pictures) {
  if (target.empty()) return;
  const bool is_one_file = has_extension(target, kWritable) && !is_folder(target);
  if (is_one_file && pictures.size() > 1) {
    throw UsageError(skiff::format("'{}' is one file, but there are {} pictures; name a folder",
                                   target, pictures.size()));
  }
  if (!is_one_file && !is_folder(target) && has_extension(target, kOtherPictures)) {
    throw UsageError(skiff::format("cannot write '{}': name a .png, .jpg or .bmp file", target));
  }
  std::set<std::pair<uint64_t, uint64_t>> originals;
  for (const std::string& picture : pictures) originals.insert(identity(picture));
  originals.erase({0, 0});

  std::set<std::string> taken;
  for (const std::string& picture : pictures) {
    const std::string stem = name_of(picture).substr(0, name_of(picture).rfind('.'));
    std::string name = stem + ".png";
    for (int copy = 2; !taken.insert(lower_case(name)).second; ++copy) {
      name = skiff::format("{}_{}.png", stem, copy);
    }
    const std::string file = is_one_file ? target : inside(target, name);
    if (originals.contains(identity(file))) {
      throw UsageError(skiff::format("writing '{}' would overwrite one of the pictures", file));
    }
    if (!may_draw_over(file)) {
      throw UsageError(skiff::format(
          "writing '{}' would overwrite a file that Skiff did not draw; move it, or draw elsewhere",
          file));
    }
    files_.emplace(picture, file);
  }
}

bool DrawingFiles::shares_a_file_with(const DrawingFiles& other) const {
  if (!*this || !other) return false;
  std::set<std::filesystem::path> own;
  for (const auto& [picture, file] : files_) own.insert(real_name(file));
  return std::ranges::any_of(
      other.files_, [&](const auto& each) { return own.contains(real_name(each.second)); });
}

void DrawingFiles::write(const std::string& picture, const vision::Image& image) const {
  const std::string& file = file_for(picture);
  make_folders(folder_of(file));
  // A path through a folder that was missing until now may lead to a picture.
  require(may_draw_over(file), "writing '{}' would overwrite a file that Skiff did not draw", file);
  write_file(file, as_bytes(sealed(vision::encode_picture(image, file))));
}

}  // namespace skiff::cli
