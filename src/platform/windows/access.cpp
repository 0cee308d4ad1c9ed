#include "platform/windows/access.h"

#include <sddl.h>

#include <algorithm>
#include <array>

#include "platform/file.h"

namespace skiff::platform {
namespace {

/// As in "S-1-5-18". Empty for none.
std::wstring sid_text(PSID sid) {
  wchar_t* text = nullptr;
  if (sid == nullptr || !ConvertSidToStringSidW(sid, &text)) return L"";
  const std::unique_ptr<wchar_t, decltype(&LocalFree)> owner(text, LocalFree);
  return text;
}

std::wstring current_user() {
  HANDLE opened = nullptr;
  OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &opened);
  const Handle token(opened);
  struct {
    TOKEN_USER user;
    std::array<std::byte, SECURITY_MAX_SID_SIZE> room;
  } answer{};
  DWORD size = 0;
  GetTokenInformation(token.get(), TokenUser, &answer, sizeof answer, &size);
  return sid_text(answer.user.User.Sid);
}

PSID owner_in(std::vector<std::byte>& security) {
  PSID owner = nullptr;
  BOOL is_default = FALSE;
  if (!security.empty()) GetSecurityDescriptorOwner(security.data(), &owner, &is_default);
  return owner;
}

/// The last two stand for the owner of a file.
bool is_user_or_administrator(PSID sid) {
  constexpr WELL_KNOWN_SID_TYPE kTrusted[] = {WinLocalSystemSid, WinBuiltinAdministratorsSid,
                                              WinCreatorOwnerSid, WinCreatorOwnerRightsSid};
  const auto matches = [&](WELL_KNOWN_SID_TYPE type) { return IsWellKnownSid(sid, type) != 0; };
  return sid != nullptr &&
         (std::ranges::any_of(kTrusted, matches) || sid_text(sid) == current_user());
}

/// An entry that is only for the files in a folder counts too.
bool lets_another_write(ACCESS_ALLOWED_ACE& entry) {
  constexpr ACCESS_MASK kWriting = FILE_WRITE_DATA | FILE_APPEND_DATA | FILE_DELETE_CHILD | DELETE |
                                   WRITE_DAC | WRITE_OWNER | GENERIC_WRITE | GENERIC_ALL;
  if (entry.Header.AceType == ACCESS_DENIED_ACE_TYPE || (entry.Mask & kWriting) == 0) return false;
  return entry.Header.AceType != ACCESS_ALLOWED_ACE_TYPE ||
         !is_user_or_administrator(&entry.SidStart);
}

}  // namespace

std::vector<std::byte> security_of(const std::string& path, SECURITY_INFORMATION parts) {
  const std::wstring name = to_wide(path);
  std::vector<std::byte> security;
  for (DWORD size = 256;;) {
    security.resize(size);
    if (GetFileSecurityW(name.c_str(), parts, security.data(), size, &size)) return security;
    if (GetLastError() != ERROR_INSUFFICIENT_BUFFER) return {};
  }
}

bool may_write_in(const std::string& folder) {
  return static_cast<bool>(open_existing(folder, FILE_ADD_FILE));
}

bool others_can_write(const std::string& path) {
  std::vector<std::byte> security =
      security_of(path, OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION);
  if (security.empty()) return !means_absent(GetLastError());
  ACL* list = nullptr;
  BOOL is_present = FALSE;
  BOOL is_default = FALSE;
  GetSecurityDescriptorDacl(security.data(), &is_present, &list, &is_default);
  // Without a list, as on FAT, anyone may do anything.
  if (list == nullptr || !is_user_or_administrator(owner_in(security))) return true;
  void* entry = nullptr;
  for (DWORD index = 0; GetAce(list, index, &entry); ++index) {
    if (lets_another_write(*static_cast<ACCESS_ALLOWED_ACE*>(entry))) return true;
  }
  return false;
}

bool have_one_owner(const std::string& first, const std::string& second) {
  std::vector<std::byte> a = security_of(first, OWNER_SECURITY_INFORMATION);
  std::vector<std::byte> b = security_of(second, OWNER_SECURITY_INFORMATION);
  return owner_in(a) != nullptr && owner_in(b) != nullptr && EqualSid(owner_in(a), owner_in(b));
}

void make_private_folder(const std::string& path) {
  // It inherits nothing, and gives this user all rights to itself and to what it will hold.
  const std::wstring rule = L"D:P(A;OICI;FA;;;" + current_user() + L")";
  const std::wstring name = to_wide(path);
  SECURITY_ATTRIBUTES attributes{sizeof attributes};
  if (ConvertStringSecurityDescriptorToSecurityDescriptorW(
          rule.c_str(), SDDL_REVISION_1, &attributes.lpSecurityDescriptor, nullptr)) {
    CreateDirectoryW(name.c_str(), &attributes);
    LocalFree(attributes.lpSecurityDescriptor);
  }
}

}  // namespace skiff::platform
