#include "backend/disk_cache.h"

#include <cstring>
#include <map>

#include "base/error.h"
#include "base/hash.h"
#include "platform/process.h"

namespace skiff {
namespace {

constexpr int64_t kMaxCacheBytes = int64_t{256} << 20;
constexpr std::string_view kSuffix = ".entry";

/// Empty if nothing is to be kept.
std::string cache_root(const Options& options) {
  std::string folder = options.cache_dir;
  if (folder.empty()) folder = platform::environment_variable("SKIFF_CACHE_DIR");
  if (!folder.empty()) return folder == "off" ? "" : folder;
  folder = platform::user_cache_folder();
  return folder.empty() ? "" : folder + "/skiff";
}

void make_private_folders(const std::string& path) {
  if (is_folder(path)) return;
  if (const std::string parent = folder_of(path); parent != path) make_private_folders(parent);
  platform::make_private_folder(path);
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
  using platform::others_can_write;
  return others_can_write(root_) ? root_ : others_can_write(folder_) ? folder_ : "";
}

uint64_t DiskCache::identity() const { return hash_bytes(as_bytes(folder_), owner_hash_); }

std::string DiskCache::path_of(uint64_t key) const {
  return skiff::format("{}/{:016x}-{:016x}{}", folder_, owner_hash_, key, kSuffix);
}

uint64_t DiskCache::seal_of(uint64_t key, std::string_view content) const {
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
    if (seal == seal_of(key, content)) return content;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): an unreadable entry is a missing one
  }
  return {};
}

void DiskCache::write(uint64_t key, std::string_view content) const {
  if (!enabled()) return;
  const uint64_t seal = seal_of(key, content);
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
  std::multimap<int64_t, std::pair<std::string, int64_t>> by_age;
  int64_t total = 0;
  try {
    for (const std::string& name : list_folder(folder_)) {
      const std::string path = folder_ + "/" + name;
      const std::optional<platform::FileStatus> status = platform::file_status(path);
      if (name.find(kSuffix) == name.npos || !status) continue;
      by_age.emplace(status->modified, std::pair(path, status->bytes));
      total += status->bytes;
    }
  } catch (const Error&) {
    return;
  }
  for (auto entry = by_age.begin(); total > kMaxCacheBytes; ++entry) {
    remove_file(entry->second.first);
    total -= entry->second.second;
  }
}

}  // namespace skiff
