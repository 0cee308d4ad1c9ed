#include "backend/disk_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <map>

#include "base/error.h"
#include "base/hash.h"

namespace skiff {
namespace {

constexpr int64_t kMaxCacheBytes = int64_t{256} << 20;
constexpr std::string_view kSuffix = ".entry";

/// Empty if nothing is to be kept.
std::string cache_root(const Options& options) {
  const auto variable = [](const char* name, const char* suffix) {
    const char* value = std::getenv(name);
    return value == nullptr || *value == '\0' ? std::string() : std::string(value) + suffix;
  };
  std::string folder = options.cache_dir;
  if (folder.empty()) folder = variable("SKIFF_CACHE_DIR", "");
  if (folder.empty()) folder = variable("XDG_CACHE_HOME", "/skiff");
  if (folder.empty()) folder = variable("HOME", "/.cache/skiff");
  return folder == "off" ? "" : folder;
}

bool others_can_write(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return false;
  return (status.st_uid != geteuid() && status.st_uid != 0) ||
         (status.st_mode & (S_IWGRP | S_IWOTH)) != 0;
}

void make_private_folders(const std::string& path) {
  if (is_folder(path)) return;
  if (const std::string parent = folder_of(path); parent != path) make_private_folders(parent);
  mkdir(path.c_str(), 0700);
}

}  // namespace

DiskCache::DiskCache(const Options& options, std::string_view topic, std::string_view owner)
    : root_(cache_root(options)), owner_hash_(hash_bytes(as_bytes(owner))) {
  if (root_.empty()) return;
  folder_ = skiff::format("{}/{}", root_, topic);
  if (const std::string shared = shared_folder(); !shared.empty()) {
    distrust_ = skiff::format(
        "other users can write to the cache folder '{}', so it is not used: make it yours alone "
        "(chmod 700), or name another",
        shared);
    folder_.clear();
  }
}

std::string DiskCache::shared_folder() const {
  return others_can_write(root_) ? root_ : others_can_write(folder_) ? folder_ : "";
}

uint64_t DiskCache::identity() const { return hash_bytes(as_bytes(folder_), owner_hash_); }

std::string DiskCache::path_of(uint64_t key) const {
  return skiff::format("{}/{:016x}-{:016x}{}", folder_, owner_hash_, key, kSuffix);
}

uint64_t DiskCache::checksum(uint64_t key, std::string_view content) const {
  return hash_bytes(as_bytes(content), key ^ owner_hash_);
}

std::optional<std::string> DiskCache::read(uint64_t key) const {
  const std::string path = path_of(key);
  // The folder may have been made, by anyone, since the constructor looked.
  if (!enabled() || !is_file(path) || !shared_folder().empty()) return {};
  try {
    const MappedFile file(path);
    const std::string_view entry = as_text(file.bytes());
    uint64_t seal = 0;
    if (entry.size() <= sizeof(seal)) return {};
    std::memcpy(&seal, entry.data(), sizeof(seal));
    std::string content(entry.substr(sizeof(seal)));
    if (seal == checksum(key, content)) return content;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): an unreadable entry is a missing one
  }
  return {};
}

void DiskCache::write(uint64_t key, std::string_view content) const {
  if (!enabled()) return;
  const uint64_t seal = checksum(key, content);
  std::string entry(reinterpret_cast<const char*>(&seal), sizeof(seal));
  entry += content;
  make_private_folders(folder_);
  if (!shared_folder().empty()) return;
  try {
    write_file(path_of(key), as_bytes(entry));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next start is slower, no more
  }
}

void DiskCache::prune() const {
  if (!enabled()) return;
  std::multimap<time_t, std::pair<std::string, int64_t>> by_age;
  int64_t total = 0;
  try {
    for (const std::string& name : list_folder(folder_)) {
      const std::string path = folder_ + "/" + name;
      struct stat status {};
      if (name.find(kSuffix) == name.npos || stat(path.c_str(), &status) != 0) continue;
      by_age.emplace(status.st_mtime, std::pair(path, status.st_size));
      total += status.st_size;
    }
  } catch (const Error&) {
    return;
  }
  for (auto entry = by_age.begin(); total > kMaxCacheBytes; ++entry) {
    unlink(entry->second.first.c_str());
    total -= entry->second.second;
  }
}

}  // namespace skiff
