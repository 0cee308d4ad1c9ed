// replace_file of platform/file.h. A new file is renamed over the old one, so all that writing in
// place would have kept has to be carried over: the link, the owner, and who may read it.
// ReplaceFileW does some of that, but in steps, between which there is no file of that name.
#include <algorithm>
#include <atomic>
#include <cstring>

#include "platform/file.h"
#include "platform/process.h"
#include "platform/windows/access.h"

namespace skiff::platform {
namespace {

bool write_all(HANDLE file, std::span<const std::byte> bytes) {
  constexpr size_t kLargestWrite = size_t{16} << 20;  // network drives may refuse much more
  for (DWORD written = 0; !bytes.empty(); bytes = bytes.subspan(written)) {
    const auto count = static_cast<DWORD>(std::min(bytes.size(), kLargestWrite));
    if (!WriteFile(file, bytes.data(), count, &written, nullptr)) return false;
  }
  return true;
}

/// From its first moment, it lets in nobody whom an earlier `target` keeps out.
Handle create_beside(const std::string& target, bool exists) {
  constexpr DWORD kKept = FILE_ATTRIBUTE_HIDDEN | FILE_ATTRIBUTE_SYSTEM | FILE_ATTRIBUTE_ENCRYPTED;
  const DWORD attributes = exists ? GetFileAttributesW(to_wide(target).c_str()) & kKept : 0;
  std::vector<std::byte> list;
  std::vector<std::byte> owner;
  if (exists) {
    owner = security_of(target, OWNER_SECURITY_INFORMATION);
    list = security_of(target, DACL_SECURITY_INFORMATION);
    check_call(!list.empty() || GetLastError() != ERROR_ACCESS_DENIED, "write", target);
  }
  SECURITY_ATTRIBUTES security{sizeof security, list.empty() ? nullptr : list.data()};

  static std::atomic<int> serial = 0;
  while (true) {
    const std::wstring partial = to_wide(target + "." + std::to_string(process_id()) + "-" +
                                         std::to_string(serial++) + ".partial");
    Handle file(CreateFileW(partial.c_str(), GENERIC_WRITE | DELETE, kShareAll, &security,
                            CREATE_NEW, attributes, nullptr));
    if (!file && GetLastError() == ERROR_FILE_EXISTS) continue;
    check_call(static_cast<bool>(file), "write", target);
    // Creating it may have added the folder's entries to the list.
    if (!list.empty()) SetFileSecurityW(partial.c_str(), DACL_SECURITY_INFORMATION, list.data());
    // Only an administrator may give a file away.
    if (!owner.empty()) SetFileSecurityW(partial.c_str(), OWNER_SECURITY_INFORMATION, owner.data());
    return file;
  }
}

bool rename_over(HANDLE file, const std::wstring& target) {
  // MinGW's headers lack these, and the field that takes the flags in place of ReplaceIfExists.
  constexpr auto kRenameWithFlags = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
  constexpr DWORD kReplaceEvenIfOpen = 0x1 | 0x2;

  const size_t name_bytes = target.size() * sizeof(wchar_t);
  std::vector<std::byte> request(sizeof(FILE_RENAME_INFO) + name_bytes);
  auto& header = *reinterpret_cast<FILE_RENAME_INFO*>(request.data());
  header.FileNameLength = static_cast<DWORD>(name_bytes);
  std::memcpy(&request[offsetof(FILE_RENAME_INFO, FileName)], target.data(), name_bytes);
  const auto size = static_cast<DWORD>(request.size());
  std::memcpy(request.data(), &kReplaceEvenIfOpen, sizeof kReplaceEvenIfOpen);
  if (SetFileInformationByHandle(file, kRenameWithFlags, &header, size)) return true;
  // FAT and network drives know only this way, which fails while the target is open.
  header.ReplaceIfExists = TRUE;
  return SetFileInformationByHandle(file, FileRenameInfo, &header, size) != 0;
}

}  // namespace

void replace_file(const std::string& path, std::span<const std::byte> bytes) {
  const bool exists = file_status(path).has_value();
  if (!exists) {  // unless it is such as NUL or a pipe, which has no name to rename over
    const Handle stream = open_existing(path, GENERIC_WRITE);
    if (stream && GetFileType(stream.get()) == FILE_TYPE_DISK) {
      cannot("write", path, "it is a folder or a disk");
    }
    check_call(stream ? write_all(stream.get(), bytes) : means_absent(GetLastError()), "write",
               path);
    if (stream) return;
    if (GetFileAttributesW(to_wide(path).c_str()) != INVALID_FILE_ATTRIBUTES) {
      cannot("write", path, "it is a link to a file that is missing");
    }
  }

  const std::string target = exists ? real_path(path) : path;
  const std::wstring name = full_path(target);
  const Handle file = create_beside(target, exists);
  if (!write_all(file.get(), bytes) || !FlushFileBuffers(file.get()) ||
      !rename_over(file.get(), name)) {
    const DWORD cause = GetLastError();
    FILE_DISPOSITION_INFO remove{TRUE};
    SetFileInformationByHandle(file.get(), FileDispositionInfo, &remove, sizeof remove);
    const bool may_be_open = exists && cause == ERROR_ACCESS_DENIED;
    cannot("write", path, may_be_open ? "it is in use, or read-only" : error_text(cause));
  }
}

}  // namespace skiff::platform
