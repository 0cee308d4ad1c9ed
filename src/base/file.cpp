#include "base/file.h"

#include <algorithm>

#include "base/error.h"
#include "base/file_ledger.h"
#include "platform/path.h"

namespace skiff {

namespace fs = std::filesystem;
using platform::to_path;
using platform::to_utf8;

MappedFile::MappedFile(const std::string& path) : MappedFile(platform::File(path)) {}

MappedFile::MappedFile(const platform::File& file) {
  note_input(file.path());
  const int64_t size = file.status().bytes;
  require(size <= PTRDIFF_MAX, "'{}' is too large for this process to map", file.path());
  if (size == 0) return;
  mapping_ = file.map(static_cast<size_t>(size));
  bytes_ = {mapping_.get(), static_cast<size_t>(size)};
}

void MappedFile::evict(Bytes part) const {
  if (!part.empty() && part.data() >= bytes_.data() &&
      part.data() < bytes_.data() + bytes_.size()) {
    platform::evict(part);
  }
}

std::vector<std::string> read_lines(const std::string& path) {
  const MappedFile file(path);
  std::string_view text = as_text(file.bytes());
  require(!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF"),
          "'{}' is UTF-16 text; save it as UTF-8", path);
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<std::string> lines;
  while (!text.empty()) {
    const size_t length = std::min(text.find_first_of("\r\n"), text.size());
    lines.emplace_back(text.substr(0, length));
    text.remove_prefix(length);
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
  }
  return lines;
}

void write_file(const std::string& path, Bytes bytes) {
  require_no_clash();
  platform::replace_file(path, bytes);
}

bool is_file(const std::string& path) { return platform::file_status(path).has_value(); }

bool is_folder(const std::string& path) {
  std::error_code absent;
  return fs::is_directory(to_path(path), absent);
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(to_path(path), error), end; entry != end;
       entry.increment(error)) {
    names.push_back(to_utf8(entry->path().filename()));
  }
  require(!error, "cannot list '{}': {}", path, error.message());
  std::sort(names.begin(), names.end());
  return names;
}

void make_folders(const std::string& path) {
  std::error_code error;
  fs::create_directories(to_path(path), error);
  require(!error, "cannot make the folder '{}': {}", path, error.message());
}

std::string real_path(const std::string& path) { return platform::real_path(path); }

void remove_file(const std::string& path) {
  std::error_code absent;
  fs::remove(to_path(path), absent);
}

std::string folder_of(std::string_view path) {
  const fs::path folder = to_path(path).parent_path();
  // "C:name" lies in that drive's working folder, and "C:/name" would not.
  const bool is_working_folder = !folder.has_root_directory() && !folder.has_relative_path();
  return to_utf8(folder) + (is_working_folder ? "." : "");
}

std::string name_of(std::string_view path) { return to_utf8(to_path(path).filename()); }

}  // namespace skiff
