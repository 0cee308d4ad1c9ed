#include "opencl/disk_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <map>

#include "base/error.h"
#include "base/hash.h"

namespace skiff::opencl {
namespace {

constexpr int64_t kMaxCacheBytes = int64_t{256} << 20;
constexpr std::string_view kSuffix = ".entry";

}  // namespace

DiskCache::DiskCache(const std::string& folder, const Device& device)
    : folder_(folder.empty() ? folder : folder + "/opencl"),
      device_hash_(hash_bytes(as_bytes(device.platform + device.name + device.version))) {}

uint64_t DiskCache::identity() const { return hash_bytes(as_bytes(folder_), device_hash_); }

std::string DiskCache::path_of(uint64_t key) const {
  return skiff::format("{}/{:016x}-{:016x}{}", folder_, device_hash_, key, kSuffix);
}

uint64_t DiskCache::checksum(uint64_t key, std::string_view content) const {
  return hash_bytes(as_bytes(content), key ^ device_hash_);
}

std::optional<std::string> DiskCache::read(uint64_t key) const {
  const std::string path = path_of(key);
  if (!enabled() || !is_file(path)) return {};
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
  try {
    make_folders(folder_);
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

}  // namespace skiff::opencl
