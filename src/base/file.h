// Files and folders, by their paths in UTF-8. Failures throw Error with the system's reason.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "platform/file.h"

namespace skiff {

using Bytes = std::span<const std::byte>;

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
inline Bytes as_bytes(std::string_view text) {
  return std::as_bytes(std::span(text.data(), text.size()));
}

/// A whole file, mapped read-only. Copy what must outlive it.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  explicit MappedFile(const platform::File& file);

  Bytes bytes() const { return bytes_; }
  /// Gives back the memory of a part that has been copied. Reading it again still works.
  void evict(Bytes part) const;

 private:
  std::shared_ptr<const std::byte> mapping_;
  Bytes bytes_;
};

/// A text file's lines, without a byte order mark or line ends of either kind.
std::vector<std::string> read_lines(const std::string& path);

/// Writes beside `path` and renames, so a reader sees the old file or the whole new one.
void write_file(const std::string& path, Bytes bytes);

bool is_file(const std::string& path);
bool is_folder(const std::string& path);
/// The names in a folder, sorted, without "." and "..".
std::vector<std::string> list_folder(const std::string& path);
/// Makes a folder and any missing parents.
void make_folders(const std::string& path);

/// With every symbolic link followed.
std::string real_path(const std::string& path);
/// It fails silently.
void remove_file(const std::string& path);

/// "a/b/c.onnx" gives "a/b" and "c.onnx"; the folder of a bare name is ".".
std::string folder_of(std::string_view path);
std::string name_of(std::string_view path);

}  // namespace skiff
