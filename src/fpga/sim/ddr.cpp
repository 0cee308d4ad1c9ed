#include "fpga/sim/ddr.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace skiff::fpga {
namespace {

constexpr size_t kOutstandingBursts = 8;
constexpr int kCheapestBurstBytes = 64;
// 350 ns in every 7.8 us.
constexpr double kRefreshCycles = 87.5;
constexpr double kRefreshPeriod = 1950;
constexpr uint8_t kSlaveError = 2;

}  // namespace

void Ddr::clock(std::span<const MasterSignals, kPorts> masters) {
  ++now_;
  for (int port = 0; port < kPorts; ++port) {
    ports_[port].monitor.clock(masters[port], ports_[port].signals, beat_bytes_);
    clock_reads(ports_[port], masters[port]);
    clock_writes(ports_[port], masters[port]);
  }
}

bool Ddr::willing() {
  return now_ >= frozen_until_ && (profile_.stall_percent == 0 ||
                                   static_cast<int>(random_() % 100) >= profile_.stall_percent);
}

Ddr::Burst Ddr::accept(const MasterSignals::Address& request) {
  const uint64_t offset = request.address - address_;
  const uint64_t bytes = static_cast<uint64_t>(request.beats) * beat_bytes_;
  check_rule(offset < bytes_.size() && offset + bytes <= bytes_.size(),
             "a burst stays in the buffer");
  Burst burst{static_cast<int64_t>(offset), request.beats};
  if (bursts_++ == failing_burst_) burst.response = kSlaveError;
  return burst;
}

/// Returns the cycle from which the burst's beats may follow each other without a gap.
int64_t Ddr::take_bus(int beats) {
  const double start = std::max(bus_free_, static_cast<double>(now_));
  const double period = std::floor(start / kRefreshPeriod) * kRefreshPeriod;
  bus_free_ = std::max(start, period + kRefreshCycles) +
              std::max(beats * beat_bytes_, kCheapestBurstBytes) / profile_.bytes_per_cycle;
  if (bus_free_ > period + kRefreshPeriod) bus_free_ += kRefreshCycles;
  const auto jitter = random_() % (profile_.max_latency - profile_.min_latency + 1);
  return std::max(static_cast<int64_t>(bus_free_) - beats, now_) + profile_.min_latency +
         static_cast<int64_t>(jitter);
}

void Ddr::clock_reads(Port& port, const MasterSignals& master) {
  SlaveSignals& out = port.signals;
  if (master.read.valid && out.read_ready) {
    Burst& burst = port.reads.emplace_back(accept(master.read));
    burst.due = take_bus(burst.beats);
    for (int beat = 0; beat < burst.beats && burst.response == 0; ++beat) {
      std::memcpy(&burst.data[beat], &bytes_[burst.offset + beat * beat_bytes_], beat_bytes_);
    }
  }
  if (out.read_data_valid && master.read_data_ready) {
    out.read_data_valid = false;
    if (++port.reads.front().done == port.reads.front().beats) port.reads.pop_front();
  }
  out.read_ready = port.reads.size() < kOutstandingBursts && ready_for(master.read.valid);
  if (out.read_data_valid || port.reads.empty()) return;
  const Burst& burst = port.reads.front();
  if (now_ < burst.due || !willing()) return;
  out.read_data_valid = true;
  out.read_data = burst.data[burst.done];
  out.read_last = burst.done + 1 == burst.beats;
  out.read_response = burst.response;
}

void Ddr::clock_writes(Port& port, const MasterSignals& master) {
  SlaveSignals& out = port.signals;
  if (master.write.valid && out.write_ready) {
    port.writes.push_back(accept(master.write));
    port.data_first = is_awkward() && !port.data_first;
  }
  if (master.write_data.valid && out.write_data_ready) port.early.push_back(master.write_data);
  take_write_data(port);
  if (out.response_valid && master.response_ready) {
    out.response_valid = false;
    port.writes.pop_front();
    --port.filled;
  }
  out.write_ready = port.writes.size() < kOutstandingBursts &&
                    !(port.data_first && port.early.empty()) && ready_for(master.write.valid);
  out.write_data_ready =
      (port.filled < port.writes.size() || port.data_first) && ready_for(master.write_data.valid);
  if (out.response_valid || port.filled == 0) return;
  const Burst& burst = port.writes.front();
  if (now_ < burst.due || !willing()) return;
  if (burst.response == 0) commit(burst);
  out.response_valid = true;
  out.write_response = burst.response;
}

void Ddr::take_write_data(Port& port) {
  for (; !port.early.empty() && port.filled < port.writes.size(); port.early.pop_front()) {
    const MasterSignals::Data& beat = port.early.front();
    Burst& burst = port.writes[port.filled];
    check_rule(beat.last == (burst.done + 1 == burst.beats), "WLAST marks a burst's last beat");
    burst.data[burst.done] = beat.bytes;
    burst.strobes[burst.done++] = beat.strobes;
    if (!beat.last) continue;
    burst.due = take_bus(burst.beats);
    ++port.filled;
  }
}

void Ddr::commit(const Burst& burst) {
  for (int beat = 0; beat < burst.beats; ++beat) {
    for (int byte = 0; byte < beat_bytes_; ++byte) {
      if ((burst.strobes[beat] >> byte & 1) == 0) continue;
      bytes_[burst.offset + beat * beat_bytes_ + byte] = burst.data[beat][byte];
    }
  }
}

}  // namespace skiff::fpga
