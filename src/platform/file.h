// What std::filesystem does not offer: mapping a file, knowing it under any name, replacing it in
// one step, and who may write to it. Paths are UTF-8. Failures throw Error with the system's
// reason.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace skiff::platform {

struct FileStatus {
  /// These two are the same for every name of one file.
  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t bytes = 0;
  /// In nanoseconds since 1970. A program can set `modified`, but not `changed`, which also moves
  /// with the file's mode and names.
  int64_t modified = 0;
  int64_t changed = 0;

  bool is_same_file(const FileStatus& other) const {
    return device == other.device && inode == other.inode;
  }
};

/// Nothing unless it is a regular file.
std::optional<FileStatus> file_status(const std::string& path);

/// Absolute, with every symbolic link followed.
std::string real_path(const std::string& path);

/// A regular file, open for reading. It stays the same file through any renaming or unlinking.
class File {
 public:
  explicit File(std::string path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const std::string& path() const { return path_; }
  /// Cheap enough for every run: it allocates nothing.
  FileStatus status() const;
  /// The first `bytes`, which must be at least one. The mapping may outlive this object.
  std::shared_ptr<const std::byte> map(size_t bytes) const;

 private:
  std::string path_;
  intptr_t handle_;
};

/// Gives back the memory of a part of a mapped file. Reading it again still works.
void evict(std::span<const std::byte> part);

/// Writes beside `path` and renames, so a reader sees the old file or the whole new one. The file
/// keeps its owner and who may read it, and a symbolic link is followed.
void replace_file(const std::string& path, std::span<const std::byte> bytes);

bool may_write_in(const std::string& folder);
/// Besides this user and the administrator. False if nothing is there.
bool others_can_write(const std::string& path);
/// False if either is missing.
bool have_one_owner(const std::string& first, const std::string& second);
/// For this user alone. It fails silently.
void make_private_folder(const std::string& path);

/// Where this user's programs keep their caches; empty if the system does not say.
std::string user_cache_folder();

}  // namespace skiff::platform
