// The transport to the RTL itself, under Verilator and behind a model of DDR memory. Each
// configuration of the hardware is a module of its own (sim/), which is loaded on demand.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "fpga/driver/transport.h"

namespace skiff::fpga {

/// In cycles of the accelerator's clock.
struct MemoryProfile {
  std::string_view name;
  double bytes_per_cycle;  ///< of reads and writes together, over all ports
  int min_latency;         ///< to a read's first data, or to a write's response
  int max_latency;
  int stall_percent;  ///< how often each channel holds back for a cycle
};

/// Any call that moves the clock throws Error if the accelerator breaks a rule of its bus.
class Simulator : public Transport {
 public:
  /// So far.
  virtual int64_t bursts() const = 0;

  /// Faults, for tests: answer the `nth` burst from now with an error, or nothing for a time.
  virtual void fail_burst(int64_t nth) = 0;
  virtual void freeze_memory(int64_t cycles) = 0;
  /// Pulls `aresetn`, for the memory too.
  virtual void reset() = 0;
};

/// A module's only export. The number goes up whenever the classes above change.
#define SKIFF_MAKE_SIMULATOR skiff_make_simulator_2
using MakeSimulator = Simulator*(const MemoryProfile&);

/// The configurations that were built, the largest first. Throws Error if there is none.
std::vector<std::string> find_simulators();

/// `memory` names a profile.
std::unique_ptr<Simulator> open_simulator(const std::string& configuration,
                                          const std::string& memory);

}  // namespace skiff::fpga
