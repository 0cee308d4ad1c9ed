#include "platform/file.h"

#include <array>
#include <bit>

#include "platform/path.h"
#include "platform/process.h"
#include "platform/windows/win32.h"

namespace skiff::platform {
namespace {

/// From tenths of a microsecond since 1601.
int64_t nanoseconds(LARGE_INTEGER time) {
  constexpr uint64_t kUntil1970 = 116'444'736'000'000'000;
  // Unsigned, since a file may claim any time.
  return static_cast<int64_t>((static_cast<uint64_t>(time.QuadPart) - kUntil1970) * 100);
}

std::wstring final_path(HANDLE file, DWORD form) {
  return text_from(
      [&](wchar_t* text, DWORD size) { return GetFinalPathNameByHandleW(file, text, size, form); });
}

/// Readers take two files with one identity for the same weights, so it must never be a guess.
void identify(HANDLE file, const BY_HANDLE_FILE_INFORMATION& facts, FileStatus& status) {
  status.device = facts.dwVolumeSerialNumber;
  status.inode = uint64_t{facts.nFileIndexHigh} << 32 | facts.nFileIndexLow;
  // On ReFS, 64 bits are not enough.
  if (FILE_ID_INFO id{}; GetFileInformationByHandleEx(file, FileIdInfo, &id, sizeof id)) {
    const auto [low, high] = std::bit_cast<std::array<uint64_t, 2>>(id.FileId);
    status.device = id.VolumeSerialNumber ^ high;
    status.inode = low;
    if (high != 0 && high != UINT64_MAX) return;
  }
  // Some network and cloud drives give all their files one of these numbers.
  if (status.inode == 0 || status.inode == UINT64_MAX) {
    status.inode = std::hash<std::wstring>()(final_path(file, FILE_NAME_OPENED | VOLUME_NAME_NT));
  }
}

/// Nothing unless it is a regular file.
std::optional<FileStatus> status_of(HANDLE file) {
  BY_HANDLE_FILE_INFORMATION facts{};
  FILE_BASIC_INFO times{};
  if (GetFileType(file) != FILE_TYPE_DISK || !GetFileInformationByHandle(file, &facts) ||
      (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ||
      !GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times)) {
    return std::nullopt;
  }
  FileStatus status{.bytes = int64_t{facts.nFileSizeHigh} << 32 | facts.nFileSizeLow,
                    .modified = nanoseconds(times.LastWriteTime),
                    // FAT keeps only the one time.
                    .changed = nanoseconds(times.ChangeTime.QuadPart != 0 ? times.ChangeTime
                                                                          : times.LastWriteTime)};
  identify(file, facts, status);
  return status;
}

/// Here a writer can set both of a file's times, so writers are kept out, unless one is there
/// first.
HANDLE open_regular(const std::string& path) {
  Handle file = open_existing(path, GENERIC_READ, kShareAll & ~FILE_SHARE_WRITE);
  if (!file && GetLastError() == ERROR_SHARING_VIOLATION) file = open_existing(path, GENERIC_READ);
  check_call(static_cast<bool>(file), "open", path);
  if (!status_of(file.get())) cannot("open", path, "it is not a regular file");
  return file.release();
}

}  // namespace

std::optional<FileStatus> file_status(const std::string& path) {
  const Handle file = open_existing(path);
  return file ? status_of(file.get()) : std::nullopt;
}

// MinGW's std::filesystem knows neither links nor network paths.
std::string real_path(const std::string& path) {
  const Handle file = open_existing(path);
  check_call(static_cast<bool>(file), "resolve the path", path);
  std::wstring real = final_path(file.get(), VOLUME_NAME_DOS);
  if (real.empty()) {  // as on some RAM disks
    const DWORD cause = GetLastError();
    real = full_path(path);
    if ((GetFileAttributesW(real.c_str()) & FILE_ATTRIBUTE_REPARSE_POINT) != 0) {
      cannot("resolve the path", path, error_text(cause));
    }
  }
  if (real.starts_with(LR"(\\?\UNC\)")) real.erase(2, 6);
  if (real.starts_with(LR"(\\?\)")) real.erase(0, 4);
  return to_utf8(real);
}

File::File(std::string path)
    : path_(std::move(path)), handle_(std::bit_cast<intptr_t>(open_regular(path_))) {}

File::~File() { CloseHandle(std::bit_cast<HANDLE>(handle_)); }

FileStatus File::status() const {
  const std::optional<FileStatus> status = status_of(std::bit_cast<HANDLE>(handle_));
  check_call(status.has_value(), "read", path_);
  return *status;
}

std::shared_ptr<const std::byte> File::map(size_t bytes) const {
  const Handle section(
      CreateFileMappingW(std::bit_cast<HANDLE>(handle_), nullptr, PAGE_READONLY, 0, 0, nullptr));
  void* data = section ? MapViewOfFile(section.get(), FILE_MAP_READ, 0, 0, bytes) : nullptr;
  check_call(data != nullptr, "read", path_);
  return {static_cast<const std::byte*>(data), UnmapViewOfFile};
}

// Unlocking pages that are not locked takes them out of the working set.
void evict(std::span<const std::byte> part) {
  VirtualUnlock(const_cast<std::byte*>(part.data()), part.size());
}

std::string user_cache_folder() { return environment_variable("LOCALAPPDATA"); }

}  // namespace skiff::platform
