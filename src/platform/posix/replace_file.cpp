// replace_file of platform/file.h. A new file is renamed over the old one, so all that writing in
// place would have kept has to be carried over: the symbolic link, the owner, and who may read it.
#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <cstdio>

#include "platform/file.h"
#include "platform/path.h"
#include "platform/posix/access.h"
#include "platform/posix/descriptor.h"

namespace skiff::platform {
namespace {

bool write_all(int descriptor, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    constexpr size_t kLargestWrite = size_t{1} << 30;  // Darwin refuses one of 2 GiB
    const ssize_t written = write(descriptor, bytes.data(), std::min(bytes.size(), kLargestWrite));
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes = bytes.subspan(static_cast<size_t>(written));
  }
  return true;
}

/// Where a chain of symbolic links ends. Unlike for realpath, no file need be there yet.
std::string end_of_links(const std::string& start) {
  constexpr int kMostLinks = 40;  // as in the kernel
  std::filesystem::path path = to_path(start);
  std::error_code not_a_link;
  for (int link = 0; link < kMostLinks; ++link) {
    const std::filesystem::path target = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / target;
  }
  return to_utf8(path);
}

/// Lets nobody at `file` whom the earlier one kept out. A step that the system refuses, as FAT
/// refuses them all, leaves it narrower.
void inherit_access(int file, const std::string& earlier, const struct stat& status) {
  const bool keeps_group = fchown(file, status.st_uid, status.st_gid) == 0 ||
                           fchown(file, static_cast<uid_t>(-1), status.st_gid) == 0;
  fchmod(file, status.st_mode & copy_access_list(earlier, file, keeps_group));
}

}  // namespace

void replace_file(const std::string& path, std::span<const std::byte> bytes) {
  struct stat earlier {};
  const bool exists = stat(path.c_str(), &earlier) == 0;
  // This also stops at a link that the system would not follow.
  check_call(exists || errno == ENOENT, "write", path);
  if (S_ISBLK(earlier.st_mode)) cannot("write", path, "it is a disk");
  const std::string target = end_of_links(path);
  if (exists && !file_status(target)) {  // such as /dev/stdout, which has no name to rename over
    const Descriptor stream(open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
    check_call(stream.get() >= 0 && write_all(stream.get(), bytes), "write", path);
    return;
  }

  static std::atomic<int> serial = 0;
  std::string partial;
  Descriptor file;
  while (file.get() < 0) {
    partial = target + "." + std::to_string(getpid()) + "-" + std::to_string(serial++) + ".partial";
    file.reset(open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                    exists ? earlier.st_mode & S_IRWXU : 0666));
    check_call(file.get() >= 0 || errno == EEXIST, "write", path);
  }
  if (exists) inherit_access(file.get(), target, earlier);
  if (!write_all(file.get(), bytes) || fsync(file.get()) != 0 ||
      std::rename(partial.c_str(), target.c_str()) != 0) {
    const int cause = errno;
    unlink(partial.c_str());
    cannot("write", path, std::strerror(cause));
  }
}

}  // namespace skiff::platform
