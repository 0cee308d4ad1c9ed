#include "platform/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>

#include "platform/path.h"
#include "platform/posix/access.h"
#include "platform/posix/descriptor.h"

namespace skiff::platform {
namespace {

int64_t nanoseconds(const timespec& time) {
  // Unsigned, since a file may claim any time.
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

FileStatus from_stat(const struct stat& status) {
#ifdef __APPLE__
  const std::array times{status.st_mtimespec, status.st_ctimespec};
#else
  const std::array times{status.st_mtim, status.st_ctim};
#endif
  return {static_cast<uint64_t>(status.st_dev), status.st_ino, status.st_size,
          nanoseconds(times[0]), nanoseconds(times[1])};
}

int open_regular(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  check_call(file.get() >= 0 && fstat(file.get(), &status) == 0, "open", path);
  if (!S_ISREG(status.st_mode)) cannot("open", path, "it is not a regular file");
  return file.release();
}

}  // namespace

std::optional<FileStatus> file_status(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return from_stat(status);
}

std::string real_path(const std::string& path) {
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(to_path(path), error);
  if (error) cannot("resolve the path", path, error.message().c_str());
  return to_utf8(real);
}

File::File(std::string path) : path_(std::move(path)), handle_(open_regular(path_)) {}

File::~File() { close(static_cast<int>(handle_)); }

FileStatus File::status() const {
  struct stat status {};
  check_call(fstat(static_cast<int>(handle_), &status) == 0, "read", path_);
  return from_stat(status);
}

std::shared_ptr<const std::byte> File::map(size_t bytes) const {
  void* data = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, static_cast<int>(handle_), 0);
  check_call(data != MAP_FAILED, "read", path_);
  return {static_cast<const std::byte*>(data), [=](const std::byte*) { munmap(data, bytes); }};
}

void evict(std::span<const std::byte> part) {
  const size_t into_page = reinterpret_cast<uintptr_t>(part.data()) % getpagesize();
  madvise(const_cast<std::byte*>(part.data() - into_page), part.size() + into_page, MADV_DONTNEED);
}

bool may_write_in(const std::string& folder) { return access(folder.c_str(), W_OK) == 0; }

bool others_can_write(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return false;
  return (status.st_uid != geteuid() && status.st_uid != 0) || (status.st_mode & S_IWOTH) != 0 ||
         shares_writing(path, status);
}

bool have_one_owner(const std::string& first, const std::string& second) {
  struct stat a {};
  struct stat b {};
  return stat(first.c_str(), &a) == 0 && stat(second.c_str(), &b) == 0 && a.st_uid == b.st_uid;
}

void make_private_folder(const std::string& path) { mkdir(path.c_str(), 0700); }

}  // namespace skiff::platform
