#include "fpga/board.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/file.h"
#include "base/math.h"

namespace skiff::fpga {
namespace {

constexpr std::string_view kUioName = "skiff";
constexpr const char* kBufferName = "udmabuf-skiff";
constexpr int64_t kRegisterBytes = 4096;

/// A file of the kernel's, which cannot be read through base/file.h: its stated size means nothing.
class KernelFile {
 public:
  KernelFile(std::string path, int flags)
      : path_(std::move(path)), number_(open(path_.c_str(), flags | O_CLOEXEC)) {
    check(number_ >= 0, "open");
  }
  KernelFile(const KernelFile&) = delete;
  KernelFile& operator=(const KernelFile&) = delete;
  ~KernelFile() {
    if (!mapped_.empty()) munmap(mapped_.data(), mapped_.size());
    close(number_);
  }

  int number() const { return number_; }
  void check(bool succeeded, const char* action) const {
    if (!succeeded) fail("cannot {} '{}': {}", action, path_, std::strerror(errno));
  }
  std::span<std::byte> map(size_t bytes) {
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, number_, 0);
    check(start != MAP_FAILED, "map");
    return mapped_ = {static_cast<std::byte*>(start), bytes};
  }

 private:
  std::string path_;
  int number_;
  std::span<std::byte> mapped_;
};

std::string read_attribute(const std::string& path) {
  const KernelFile file(path, O_RDONLY);
  std::array<char, 128> text{};
  file.check(read(file.number(), text.data(), text.size() - 1) >= 0, "read");
  return {text.data(), std::strcspn(text.data(), "\r\n")};
}

/// In decimal, or in hexadecimal after 0x.
uint64_t read_number(const std::string& path) {
  const std::string text = read_attribute(path);
  char* end = nullptr;
  const uint64_t number = std::strtoull(text.c_str(), &end, 0);
  require(!text.empty() && *end == '\0', "'{}' should hold a number, found '{}'", path, text);
  return number;
}

class Board final : public Transport {
 public:
  explicit Board(const BoardFiles& files)
      : register_file_(files.registers, O_RDWR),
        interrupt_(files.interrupt, O_RDWR | O_NOCTTY),
        buffer_file_(files.buffer, O_RDWR),
        sync_for_device_(files.attributes + "/sync_for_device", O_WRONLY),
        sync_for_cpu_(files.attributes + "/sync_for_cpu", O_WRONLY),
        bus_address_(read_number(files.attributes + "/phys_addr")) {
    require(flock(register_file_.number(), LOCK_EX | LOCK_NB) == 0,
            "another process is using the accelerator at '{}'", files.registers);
    registers_ = reinterpret_cast<uint32_t*>(register_file_.map(kRegisterBytes).data());
    buffer_ = buffer_file_.map(read_number(files.attributes + "/size"));
  }

  uint32_t read(uint32_t address) override { return registers_[address / 4]; }
  void write(uint32_t address, uint32_t value) override { registers_[address / 4] = value; }

  void wait(int64_t cycles) override {
    // The kernel masks the interrupt each time that it comes. Writing 1 lets it through again.
    uint32_t word = 1;
    interrupt_.check(::write(interrupt_.number(), &word, sizeof word) == sizeof word, "write");
    pollfd request{interrupt_.number(), POLLIN, 0};
    const auto milliseconds = static_cast<int>(static_cast<double>(cycles) * 1e3 / kAssumedHertz);
    if (poll(&request, 1, milliseconds + 1) <= 0) return;
    interrupt_.check(::read(interrupt_.number(), &word, sizeof word) == sizeof word, "read");
  }

  std::span<std::byte> buffer() override { return buffer_; }
  uint64_t bus_address() const override { return bus_address_; }
  void to_device(Extent extent) override { sync(sync_for_device_, extent, kToDevice); }
  void from_device(Extent extent) override { sync(sync_for_cpu_, extent, kFromDevice); }

 private:
  enum Direction : uint8_t { kToDevice = 1, kFromDevice = 2 };

  /// u-dma-buf takes the offset, the size, the direction and a start bit in one number.
  static void sync(const KernelFile& file, Extent extent, Direction direction) {
    if (extent.bytes == 0) return;
    const uint64_t first = extent.offset / kCacheLine * kCacheLine;
    const uint64_t bytes = round_up(extent.offset + extent.bytes, kCacheLine) - first;
    std::array<char, 24> text{};
    const int length = std::snprintf(text.data(), text.size(), "0x%016" PRIx64,
                                     first << 32 | bytes | direction << 2 | 1);
    file.check(pwrite(file.number(), text.data(), length, 0) == length, "write");
  }

  KernelFile register_file_;
  KernelFile interrupt_;
  KernelFile buffer_file_;
  KernelFile sync_for_device_;
  KernelFile sync_for_cpu_;
  uint64_t bus_address_;
  volatile uint32_t* registers_ = nullptr;
  std::span<std::byte> buffer_;
};

}  // namespace

BoardFiles find_board(const std::string& root) {
  const std::string devices = root + "/sys/class/uio/";
  for (const std::string& name :
       is_folder(devices) ? list_folder(devices) : std::vector<std::string>()) {
    if (read_attribute(devices + name + "/name") != kUioName) continue;
    const std::string attributes = root + "/sys/class/u-dma-buf/" + kBufferName;
    require(is_folder(attributes), "the accelerator has no buffer: load u-dma-buf, to make '{}'",
            attributes);
    const std::string file = root + "/dev/" + name;
    return {file, file, root + "/dev/" + kBufferName, attributes};
  }
  fail("no FPGA accelerator was found: no UIO device is named '{}'", kUioName);
}

std::unique_ptr<Transport> open_board(const BoardFiles& files) {
  return std::make_unique<Board>(files);
}

}  // namespace skiff::fpga
