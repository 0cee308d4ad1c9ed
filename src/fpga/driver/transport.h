// How the driver reaches an accelerator: its registers, its interrupt and the buffer they share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace skiff::fpga {

/// Some bytes of the shared buffer.
struct Extent {
  int64_t offset = 0;
  int64_t bytes = 0;
};

class Transport {
 public:
  virtual ~Transport() = default;

  virtual uint32_t read(uint32_t address) = 0;
  virtual void write(uint32_t address, uint32_t value) = 0;
  /// Returns once the interrupt is raised, or after about `cycles` of the accelerator's clock.
  virtual void wait(int64_t cycles) = 0;

  /// The buffer as the CPU sees it, and where it starts for the accelerator.
  virtual std::span<std::byte> buffer() = 0;
  virtual uint64_t bus_address() const = 0;
  /// The two views are not coherent: each side sees the other's writes only after these calls,
  /// which act on whole cache lines.
  virtual void to_device(Extent extent) = 0;
  virtual void from_device(Extent extent) = 0;
};

inline constexpr int64_t kCacheLine = 64;
/// The clock that the design is pipelined for. It turns cycles into simulated time.
inline constexpr double kAssumedHertz = 250e6;

}  // namespace skiff::fpga
