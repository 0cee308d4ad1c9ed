#include "cli/pictures/files.h"

#include <algorithm>
#include <filesystem>

#include "base/ascii.h"
#include "base/error.h"
#include "base/file.h"
#include "base/file_ledger.h"
#include "cli/command.h"
#include "cli/folders.h"
#include "cli/output.h"
#include "cli/pictures/drawing_seal.h"
#include "platform/path.h"
#include "vision/files/formats.h"

namespace skiff::cli {
namespace {

constexpr std::string_view kWritable[] = {".png", ".jpg", ".jpeg", ".bmp"};
/// Some formats that Skiff cannot read are listed too: an error is better than a silent gap.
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

/// A pipe in a folder may never have a writer.
bool is_special(const std::string& path) {
  std::error_code absent;
  return std::filesystem::is_other(platform::to_path(path), absent);
}

/// One that only has the name gets its error when it is read.
bool is_picture(const FolderEntry& entry) {
  const bool has_the_name =
      has_extension(entry.name, kWritable) || has_extension(entry.name, kOtherPictures);
  return vision::starts_a_picture(entry.start) ||
         (has_the_name && !entry.name.starts_with('.') && !is_folder(entry.path) &&
          !is_special(entry.path));
}

std::string without_extension(const std::string& name) { return name.substr(0, name.rfind('.')); }

bool is_earlier_drawing(const FolderEntry& entry, const std::vector<std::string>& targets) {
  const std::string folder = folder_of(entry.path);
  const auto leads_here = [&](const std::string& target) {
    const bool is_page_of_it = has_extension(target, kWritable) &&
                               is_same_file(folder_of(target), folder) &&
                               entry.name.starts_with(without_extension(name_of(target)) + "-");
    return is_same_file(target, entry.path) || is_same_file(target, folder) || is_page_of_it;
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
        pass_over(entry, "a picture or a PDF");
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

std::string PageName::text() const {
  return count > 1 ? skiff::format("page {} of '{}'", number, file) : "'" + file + "'";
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
  for (const std::string& picture : pictures) originals_.insert(identity(picture));
  originals_.erase({0, 0});
  for (const std::string& picture : pictures) {
    const std::string stem = picture == "-" ? "stdin" : without_extension(name_of(picture));
    const std::string file = is_one_file ? target : claim(inside(target, stem), ".png");
    check_may_write(file);
    files_.emplace(picture, file);
  }
}

std::string DrawingFiles::claim(const std::string& stem, const std::string& extension) {
  std::string file = stem + extension;
  for (int copy = 2; !claimed_.insert(lower_case(file)).second; ++copy) {
    file = skiff::format("{}_{}{}", stem, copy, extension);
  }
  return file;
}

void DrawingFiles::check_may_write(const std::string& file) const {
  if (originals_.contains(identity(file))) {
    throw UsageError(skiff::format("writing '{}' would overwrite one of the pictures", file));
  }
  if (!may_draw_over(file)) {
    throw UsageError(skiff::format(
        "writing '{}' would overwrite a file that Skiff did not draw; move it, or draw elsewhere",
        file));
  }
}

bool DrawingFiles::shares_a_file_with(const DrawingFiles& other) const {
  if (!*this || !other) return false;
  std::set<std::filesystem::path> own;
  for (const auto& [picture, file] : files_) own.insert(real_name(file));
  return std::ranges::any_of(
      other.files_, [&](const auto& each) { return own.contains(real_name(each.second)); });
}

std::string DrawingFiles::write(const PageName& page, const vision::Image& image) {
  std::string file = files_.at(page.file);
  if (page.count > 1) {
    // Padded, so that the files sort as the pages do.
    std::string number = std::to_string(page.number);
    number.insert(0, std::to_string(page.count).size() - number.size(), '0');
    file = claim(without_extension(file) + "-" + number, file.substr(file.rfind('.')));
  }
  make_folders(folder_of(file));
  check_may_write(file);  // a path through a folder that was missing until now may lead to one
  write_file(file, as_bytes(sealed(vision::encode_picture(image, file))));
  return file;
}

}  // namespace skiff::cli
