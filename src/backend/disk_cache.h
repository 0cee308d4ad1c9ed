// What is kept between processes: compiled programs, tunings, and what earlier runs found out.
//
// Each entry is a file of its own, named by its key, written by rename and sealed by a checksum, so
// processes need no lock. Whatever goes wrong, the entry is simply missing: nothing here throws.
//
// A checksum does not stop a forgery, and a driver runs the programs that it is given. So folders
// are made private, and one that other users can write is neither read nor written.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "skiff/options.h"

namespace skiff {

class DiskCache {
 public:
  /// The folder `topic` within the one that Options::cache_dir and the environment name. Every key
  /// also covers `owner`, such as a device and its driver's version.
  DiskCache(const Options& options, std::string_view topic, std::string_view owner);

  bool enabled() const { return !folder_.empty(); }
  /// Why the folder is not trusted; empty if it is.
  const std::string& distrust() const { return distrust_; }
  /// Differs between folders and owners.
  uint64_t identity() const;

  std::optional<std::string> read(uint64_t key) const;
  void write(uint64_t key, std::string_view content) const;
  /// Removes the oldest entries of a cache that has grown past its limit.
  void prune() const;

 private:
  /// The first of the two folders that others can write; empty if neither.
  std::string shared_folder() const;
  std::string path_of(uint64_t key) const;
  uint64_t seal_of(uint64_t key, std::string_view content) const;

  std::string root_;
  std::string folder_;
  std::string distrust_;
  uint64_t owner_hash_;
};

}  // namespace skiff
