#include "platform/posix/access.h"

#include <sys/xattr.h>
#include <unistd.h>

// With an access list, the group's bits are the most that anyone on it gets.

namespace skiff::platform {
namespace {

/// Android makes each app a user, and lets two groups that hold nobody else write to its folders.
/// The numbers are from android_filesystem_config.h.
bool is_private_group([[maybe_unused]] gid_t group) {
#ifdef __ANDROID__
  constexpr uid_t kIdsPerPerson = 100000;
  constexpr uid_t kFirstApp = 10000;
  constexpr gid_t kFirstCacheGroup = 20000;
  const uid_t user = geteuid();
  const uid_t id = user % kIdsPerPerson;
  const bool is_app = id >= kFirstApp && id < kFirstCacheGroup;
  return is_app && (group == user || group == user - kFirstApp + kFirstCacheGroup);
#else
  return false;
#endif
}

}  // namespace

bool shares_writing(const std::string& /*path*/, const struct stat& status) {
  return (status.st_mode & S_IWGRP) != 0 && !is_private_group(status.st_gid);
}

mode_t copy_access_list(const std::string& earlier, int file, bool keeps_group) {
  constexpr const char* kAccessList = "system.posix_acl_access";
  constexpr size_t kLargestAttribute = 65536;
  fremovexattr(file, kAccessList);
  std::string list(kLargestAttribute, '\0');
  const ssize_t length = getxattr(earlier.c_str(), kAccessList, list.data(), list.size());
  if (keeps_group && length > 0) {
    keeps_group = fsetxattr(file, kAccessList, list.data(), static_cast<size_t>(length), 0) == 0;
  }
  return S_IRWXU | (keeps_group ? S_IRWXG : 0) | S_IRWXO;
}

}  // namespace skiff::platform
