// A model of DDR memory behind AXI4 ports.
//
// All bursts queue for one data bus, which costs at least 64 bytes a burst and pauses for refresh.
// Each then waits a seeded random latency. A read takes its data as early as AXI allows, and a
// write lands as late, so a missing wait between the two gives wrong bytes.
//
// A profile that stalls is also as awkward as AXI allows: READY waits for VALID, and every other
// write's address waits for its data. A master that waits for the memory in turn then hangs.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <random>
#include <span>

#include "fpga/driver/simulator.h"
#include "fpga/sim/axi.h"

namespace skiff::fpga {

class Ddr {
 public:
  static constexpr int kPorts = 2;

  /// `bytes` lie at `address` on the bus. The accelerator must use no others.
  Ddr(const MemoryProfile& profile, int beat_bytes, std::span<std::byte> bytes, uint64_t address)
      : profile_(profile), beat_bytes_(beat_bytes), bytes_(bytes), address_(address) {}

  /// One rising edge, with what the accelerator drove before it. Throws Error if that breaks a
  /// rule.
  void clock(std::span<const MasterSignals, kPorts> masters);
  /// Forgets all bursts in flight.
  void reset() { ports_ = {}; }
  const SlaveSignals& signals(int port) const { return ports_[port].signals; }

  int64_t bursts() const { return bursts_; }
  void fail_burst(int64_t nth) { failing_burst_ = bursts_ + nth; }
  void freeze(int64_t cycles) { frozen_until_ = now_ + cycles; }

 private:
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
    size_t filled = 0;                      ///< the writes that have all their data
    std::deque<MasterSignals::Data> early;  ///< beats that came before their address
    bool data_first = false;                ///< for the next write
    SlaveSignals signals;
    AxiMonitor monitor;
  };

  Burst accept(const MasterSignals::Address& request);
  int64_t take_bus(int beats);
  void clock_reads(Port& port, const MasterSignals& master);
  void clock_writes(Port& port, const MasterSignals& master);
  void take_write_data(Port& port);
  void commit(const Burst& burst);
  bool is_awkward() const { return profile_.stall_percent > 0; }
  bool willing();
  bool ready_for(bool valid) { return (valid || !is_awkward()) && willing(); }

  MemoryProfile profile_;
  int beat_bytes_;
  std::span<std::byte> bytes_;
  uint64_t address_;
  std::array<Port, kPorts> ports_;
  std::minstd_rand random_;
  int64_t now_ = 0;
  double bus_free_ = 0;
  int64_t bursts_ = 0;
  int64_t failing_burst_ = -1;
  int64_t frozen_until_ = 0;
};

}  // namespace skiff::fpga
