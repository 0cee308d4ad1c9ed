#include "platform/posix/access.h"

#include <sys/acl.h>

#include <memory>

// An access list allows and denies whatever the mode says.

namespace skiff::platform {
namespace {

using AccessList = std::unique_ptr<std::remove_pointer_t<acl_t>, int (*)(void*)>;

/// Null if it has none.
AccessList access_list_of(const std::string& path) {
  return {acl_get_file(path.c_str(), ACL_TYPE_EXTENDED), acl_free};
}

bool allows_writing(acl_entry_t entry) {
  constexpr acl_permset_mask_t kWriting = ACL_WRITE_DATA | ACL_APPEND_DATA | ACL_DELETE |
                                          ACL_DELETE_CHILD | ACL_WRITE_SECURITY | ACL_CHANGE_OWNER;
  acl_tag_t tag = ACL_EXTENDED_ALLOW;
  acl_permset_mask_t rights = kWriting;
  acl_get_tag_type(entry, &tag);
  acl_get_permset_mask_np(entry, &rights);
  return tag == ACL_EXTENDED_ALLOW && (rights & kWriting) != 0;
}

}  // namespace

bool shares_writing(const std::string& path, const struct stat& status) {
  const AccessList list = access_list_of(path);
  acl_entry_t entry = nullptr;
  for (int which = ACL_FIRST_ENTRY; list && acl_get_entry(list.get(), which, &entry) == 0;
       which = ACL_NEXT_ENTRY) {
    if (allows_writing(entry)) return true;
  }
  return (status.st_mode & S_IWGRP) != 0;
}

mode_t copy_access_list(const std::string& earlier, int file, bool keeps_group) {
  AccessList list = access_list_of(earlier);
  const bool may_deny = list != nullptr;
  if (!list) list.reset(acl_init(0));
  if (acl_set_fd_np(file, list.get(), ACL_TYPE_EXTENDED) != 0 && may_deny) return S_IRWXU;
  return S_IRWXU | (keeps_group ? S_IRWXG : 0) | S_IRWXO;
}

}  // namespace skiff::platform
