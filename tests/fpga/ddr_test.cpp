// The memory model gives what its profile says, as every count of cycles rests on that. And
// it notices each rule of the bus that a master may break.
#include "fpga/sim/ddr.h"

#include <gtest/gtest.h>

#include <vector>

#include "core/support.h"

namespace skiff::fpga {
namespace {

constexpr uint64_t kBase = 0x10000;
constexpr MemoryProfile kSlow{"slow", 10, 30, 30, 0};

MasterSignals::Address burst_at(uint64_t address, int beats) {
  return {.valid = true, .address = address, .beats = beats, .beat_bytes = 16, .burst = 1};
}

struct Reads {
  double bytes_per_cycle = 0;
  int first_data = -1;  ///< the cycle
};

/// Both ports ask for the same burst as often as they may.
Reads read_flat_out(const MemoryProfile& profile, uint64_t address, int beats) {
  constexpr int kCycles = 39'000;
  std::vector<std::byte> bytes(8192);
  Ddr ddr(profile, 16, bytes, kBase);
  const MasterSignals master{.read = burst_at(address, beats)};
  Reads reads;
  for (int cycle = 0; cycle < kCycles; ++cycle) {
    const int valid = ddr.signals(0).read_data_valid + ddr.signals(1).read_data_valid;
    if (valid > 0 && reads.first_data < 0) reads.first_data = cycle;
    reads.bytes_per_cycle += 16.0 * valid / kCycles;
    ddr.clock(std::array{master, master});
  }
  return reads;
}

TEST(Ddr, GivesItsBandwidthLessRefresh) {
  const Reads reads = read_flat_out(kSlow, kBase, 16);
  EXPECT_NEAR(reads.bytes_per_cycle, 10 * (1 - 350 / 7800.0), 0.05);
  EXPECT_GE(reads.first_data, 30);
}

TEST(Ddr, ChargesSixtyFourBytesForLess) {
  EXPECT_NEAR(read_flat_out(kSlow, kBase, 1).bytes_per_cycle, 2.5 * (1 - 350 / 7800.0), 0.05);
}

TEST(Ddr, TakesEightBurstsAPort) {
  const MemoryProfile distant{"distant", 1000, 1000, 1000, 0};
  EXPECT_NEAR(read_flat_out(distant, kBase, 4).bytes_per_cycle, 2 * 8 * 64 / 1000.0, 0.1);
}

/// The complaint about a master that drives `first` for a cycle, and from then on `then`.
std::string complaint(const MasterSignals& first, const MasterSignals& then) {
  std::vector<std::byte> bytes(8192);
  Ddr ddr(kSlow, 16, bytes, kBase);
  return error_of([&] {
    for (int cycle = 0; cycle < 300; ++cycle) {
      ddr.clock(std::array{cycle == 0 ? first : then, MasterSignals()});
    }
  });
}

TEST(Ddr, NamesTheRuleThatAMasterBreaks) {
  const MasterSignals good{burst_at(kBase, 1), burst_at(kBase, 1), {.valid = true, .last = true}};
  EXPECT_EQ(complaint(good, good), "no error");
  using Change = void (*)(MasterSignals&);
  const std::pair<Change, const char*> always[] = {
      {[](auto& m) { m.read.address -= 16; }, "stays in the buffer"},
      {[](auto& m) { m.write.address += 8192; }, "stays in the buffer"},
      {[](auto& m) { m.read = burst_at(kBase + 4096 - 16, 2); }, "4 KB"},
      {[](auto& m) { m.write.address += 1; }, "aligned"},
      {[](auto& m) { m.read.beat_bytes = 8; }, "whole"},
      {[](auto& m) { m.read.beats = 17; }, "16 beats"},
      {[](auto& m) { m.write.burst = 2; }, "INCR"},
      {[](auto& m) { m.write.cache = 3; }, "bufferable"},
      {[](auto& m) { m.write.beats = 2; }, "WLAST"},
      {[](auto& m) { m.write_data.last = false; }, "WLAST"},
      {[](auto& m) { m.read_data_ready = false; }, "at once"},
      {[](auto& m) { m.response_ready = false; }, "at once"}};
  for (const auto& [change, rule] : always) {
    MasterSignals bad = good;
    change(bad);
    EXPECT_NE(complaint(bad, bad).find(rule), std::string::npos) << rule;
  }
  const Change while_waiting[] = {[](auto& m) { m.read.valid = false; },
                                  [](auto& m) { m.write.address += 16; },
                                  [](auto& m) { m.write_data.strobes = 1; }};
  for (const Change change : while_waiting) {
    MasterSignals bad = good;
    change(bad);
    EXPECT_TRUE(complaint(good, bad).ends_with("stay until READY"));
  }
}

TEST(Ddr, WaitsForTheMasterWhenItIsAwkward) {
  std::vector<std::byte> bytes(8192);
  Ddr ddr({"awkward", 10, 30, 30, 1}, 16, bytes, kBase);
  const SlaveSignals& slave = ddr.signals(0);
  int addresses = 0;
  for (int cycle = 0; cycle < 100; ++cycle) {
    addresses += slave.write_ready ? 1 : 0;
    ddr.clock(std::array{MasterSignals{.write = burst_at(kBase, 1)}, MasterSignals()});
    EXPECT_FALSE(slave.read_ready || slave.write_data_ready);
  }
  EXPECT_EQ(addresses, 1) << "the second waits for its data";
}

}  // namespace
}  // namespace skiff::fpga
