// A file that stays mapped while other processes may write into it or cut it. The mapping then
// shows their bytes, or faults, so its user asks first whether the file has changed.
#pragma once

#include <cstdint>
#include <string>

#include "base/file.h"

namespace skiff {

/// Keeps the file open, and so follows it through any renaming or unlinking.
class WatchedFile {
 public:
  struct Stamp {
    /// Changes with the content, even if the size stays and the modification time is set back. It
    /// also changes with the file's mode, names and links. Never 0.
    uint64_t value = 0;
    /// False while the last change is so recent that the next could get the same time.
    bool is_settled = false;
  };

  explicit WatchedFile(const std::string& path) : file_(path), mapping_(file_) {}

  const std::string& path() const { return file_.path(); }
  const MappedFile& mapping() const { return mapping_; }

  /// One system call, and no allocation. Throws Error if the file is shorter than its mapping.
  Stamp stamp() const;

 private:
  platform::File file_;
  MappedFile mapping_;
};

}  // namespace skiff
