// The signals of an AXI4 port of up to 128 bits, and the rules that the accelerator must keep.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace skiff::fpga {

using Beat = std::array<std::byte, 16>;
/// The longest burst, which also suits ports of AXI3.
inline constexpr int kMaxBeats = 16;

/// What the accelerator drives on one port.
struct MasterSignals {
  struct Address {
    bool valid = false;
    uint64_t address = 0;
    int beats = 0;
    int beat_bytes = 0;
    uint8_t burst = 0;
    uint8_t cache = 0;
    bool operator==(const Address&) const = default;
  };
  struct Data {
    bool valid = false;
    Beat bytes{};
    uint16_t strobes = 0;
    bool last = false;
    bool operator==(const Data&) const = default;
  };
  Address read;
  Address write;
  Data write_data;
  bool read_data_ready = true;
  bool response_ready = true;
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

/// Throws Error, naming the rule, unless it `holds`.
void check_rule(bool holds, const char* rule);

/// Watches one port.
class AxiMonitor {
 public:
  /// With what both sides drove before a rising edge. Throws Error if the master broke a rule.
  void clock(const MasterSignals& master, const SlaveSignals& slave, int beat_bytes);

 private:
  MasterSignals waiting_;  ///< what is valid here was offered, and not taken
};

}  // namespace skiff::fpga
