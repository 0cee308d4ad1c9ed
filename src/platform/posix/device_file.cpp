#include "platform/device_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/mman.h>

#include <array>

#include "platform/posix/descriptor.h"

namespace skiff::platform {

DeviceFile::DeviceFile(std::string path, Access access) : path_(std::move(path)) {
  const int mode = access == Access::kRead    ? O_RDONLY
                   : access == Access::kWrite ? O_WRONLY
                                              : O_RDWR;
  number_ = open(path_.c_str(), mode | O_CLOEXEC | O_NOCTTY);
  check_call(number_ >= 0, "open", path_);
}

DeviceFile::~DeviceFile() { close(number_); }

std::string DeviceFile::read_line() const {
  std::array<char, 128> text{};
  check_call(read(number_, text.data(), text.size() - 1) >= 0, "read", path_);
  return {text.data(), std::strcspn(text.data(), "\r\n")};
}

void DeviceFile::overwrite(std::string_view text) const {
  check_call(pwrite(number_, text.data(), text.size(), 0) == std::ssize(text), "write", path_);
}

void DeviceFile::write_word(uint32_t word) const {
  check_call(write(number_, &word, sizeof word) == sizeof word, "write", path_);
}

bool DeviceFile::await_word(int milliseconds) const {
  pollfd request{number_, POLLIN, 0};
  if (poll(&request, 1, milliseconds) <= 0) return false;
  uint32_t word = 0;
  check_call(read(number_, &word, sizeof word) == sizeof word, "read", path_);
  return true;
}

bool DeviceFile::try_lock() const { return flock(number_, LOCK_EX | LOCK_NB) == 0; }

std::span<std::byte> DeviceFile::map(size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, number_, 0);
  check_call(start != MAP_FAILED, "map", path_);
  mapping_.reset(static_cast<std::byte*>(start), [=](std::byte*) { munmap(start, bytes); });
  return {mapping_.get(), bytes};
}

}  // namespace skiff::platform
