// A model of DDR memory behind AXI4 ports of up to 128 bits.
//
// All bursts queue for one data bus, which costs at least 64 bytes a burst and pauses for refresh.
// Each then waits a seeded random latency. A read takes its data as early as AXI allows, and a
// write lands as late, so a missing wait between the two gives wrong bytes.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <random>
#include <span>

#include "fpga/simulator.h"

namespace skiff::fpga {

using Beat = std::array<std::byte, 16>;

/// What the accelerator drives on one port.
struct MasterSignals {
  struct Address {
    bool valid = false;
    uint64_t address = 0;
    int beats = 0;
  };
  Address read;
  Address write;
  bool read_data_ready = false;
  bool write_data_valid = false;
  Beat write_data{};
  uint16_t strobes = 0;
  bool write_last = false;
  bool response_ready = false;
};

/// What the memory drives.
struct SlaveSignals {
  bool read_ready = false;
  bool read_data_valid = false;
  Beat read_data{};
  bool read_last = false;
  uint8_t read_response = 0;
  bool write_ready = false;
  bool write_data_ready = false;
  bool response_valid = false;
  uint8_t write_response = 0;
};

class Ddr {
 public:
  static constexpr int kPorts = 2;

  /// `bytes` lie at `address` on the bus. Any other address answers with an error.
  Ddr(const MemoryProfile& profile, int beat_bytes, std::span<std::byte> bytes, uint64_t address)
      : profile_(profile), beat_bytes_(beat_bytes), bytes_(bytes), address_(address) {}

  /// One rising edge, with what the accelerator drove before it.
  void clock(std::span<const MasterSignals, kPorts> masters);
  const SlaveSignals& signals(int port) const { return ports_[port].signals; }

  int64_t bursts() const { return bursts_; }
  int64_t stray_bursts() const { return stray_bursts_; }
  void fail_burst(int64_t nth) { failing_burst_ = bursts_ + nth; }
  void freeze(int64_t cycles) { frozen_until_ = now_ + cycles; }

 private:
  static constexpr int kMaxBeats = 16;

  struct Burst {
    int64_t offset = 0;
    int beats = 0;
    int done = 0;  ///< beats
    uint8_t response = 0;
    int64_t due = 0;  ///< the cycle of the first data, or of the response
    std::array<Beat, kMaxBeats> data{};
    std::array<uint16_t, kMaxBeats> strobes{};
  };

  struct Port {
    std::deque<Burst> reads;
    std::deque<Burst> writes;
    size_t filled = 0;  ///< the writes that have all their data
    SlaveSignals signals;
  };

  Burst accept(const MasterSignals::Address& request);
  int64_t take_bus(int beats);
  void clock_reads(Port& port, const MasterSignals& master);
  void clock_writes(Port& port, const MasterSignals& master);
  void commit(const Burst& burst);
  bool willing();

  MemoryProfile profile_;
  int beat_bytes_;
  std::span<std::byte> bytes_;
  uint64_t address_;
  std::array<Port, kPorts> ports_;
  std::minstd_rand random_;
  int64_t now_ = 0;
  double bus_free_ = 0;
  int64_t bursts_ = 0;
  int64_t stray_bursts_ = 0;
  int64_t failing_burst_ = -1;
  int64_t frozen_until_ = 0;
};

}  // namespace skiff::fpga
