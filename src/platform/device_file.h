// A file of a kernel driver's, in /dev or /sys. Its stated size means nothing, and each read or
// write is one message. Failures throw Error with the system's reason.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace skiff::platform {

class DeviceFile {
 public:
  enum class Access : uint8_t { kRead, kWrite, kBoth };

  DeviceFile(std::string path, Access access);
  DeviceFile(const DeviceFile&) = delete;
  DeviceFile& operator=(const DeviceFile&) = delete;
  ~DeviceFile();

  /// An attribute's first line.
  std::string read_line() const;
  /// Sets an attribute.
  void overwrite(std::string_view text) const;

  void write_word(uint32_t word) const;
  /// Waits for a word and reads it. False if none comes in time.
  bool await_word(int milliseconds) const;

  /// False if another process has the lock.
  bool try_lock() const;
  /// The device's memory, for as long as this object lives.
  std::span<std::byte> map(size_t bytes);

 private:
  std::string path_;
  int number_;
  std::shared_ptr<std::byte> mapping_;
};

}  // namespace skiff::platform
