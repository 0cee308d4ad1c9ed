#include "fpga/driver/board.h"

#include "base/file.h"
#include "base/math.h"
#include "base/parse.h"
#include "platform/device_file.h"

namespace skiff::fpga {
namespace {

constexpr std::string_view kUioName = "skiff";
constexpr const char* kBufferName = "udmabuf-skiff";
constexpr int64_t kRegisterBytes = 4096;

using platform::DeviceFile;
using Access = DeviceFile::Access;

std::string read_attribute(const std::string& path) {
  return DeviceFile(path, Access::kRead).read_line();
}

/// In decimal, or in hexadecimal after 0x.
uint64_t read_number(const std::string& path) {
  const std::string text = read_attribute(path);
  const auto number = text.starts_with("0x") ? parse_integer<uint64_t>(text.substr(2), 16)
                                             : parse_integer<uint64_t>(text);
  if (!number) fail("'{}' should hold a number, found '{}'", path, text);
  return *number;
}

class Board final : public Transport {
 public:
  explicit Board(const BoardFiles& files)
      : register_file_(files.registers, Access::kBoth),
        interrupt_(files.interrupt, Access::kBoth),
        buffer_file_(files.buffer, Access::kBoth),
        sync_for_device_(files.attributes + "/sync_for_device", Access::kWrite),
        sync_for_cpu_(files.attributes + "/sync_for_cpu", Access::kWrite),
        bus_address_(read_number(files.attributes + "/phys_addr")) {
    require(register_file_.try_lock(), "another process is using the accelerator at '{}'",
            files.registers);
    registers_ = reinterpret_cast<uint32_t*>(register_file_.map(kRegisterBytes).data());
    buffer_ = buffer_file_.map(read_number(files.attributes + "/size"));
  }

  uint32_t read(uint32_t address) override { return registers_[address / 4]; }
  void write(uint32_t address, uint32_t value) override { registers_[address / 4] = value; }

  void wait(int64_t cycles) override {
    // The kernel masks the interrupt each time that it comes. Writing 1 lets it through again.
    interrupt_.write_word(1);
    interrupt_.await_word(static_cast<int>(static_cast<double>(cycles) * 1e3 / kAssumedHertz) + 1);
  }

  std::span<std::byte> buffer() override { return buffer_; }
  uint64_t bus_address() const override { return bus_address_; }
  void to_device(Extent extent) override { sync(sync_for_device_, extent, kToDevice); }
  void from_device(Extent extent) override { sync(sync_for_cpu_, extent, kFromDevice); }

 private:
  enum Direction : uint8_t { kToDevice = 1, kFromDevice = 2 };

  /// u-dma-buf takes the offset, the size, the direction and a start bit in one number.
  static void sync(const DeviceFile& file, Extent extent, Direction direction) {
    if (extent.bytes == 0) return;
    const uint64_t first = extent.offset / kCacheLine * kCacheLine;
    const uint64_t bytes = round_up(extent.offset + extent.bytes, kCacheLine) - first;
    file.overwrite(skiff::format("0x{:016x}", first << 32 | bytes | direction << 2 | 1));
  }

  DeviceFile register_file_;
  DeviceFile interrupt_;
  DeviceFile buffer_file_;
  DeviceFile sync_for_device_;
  DeviceFile sync_for_cpu_;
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
