// The memory model gives what its profile says, as every count of cycles rests on that.
#include "fpga/sim/ddr.h"

#include <gtest/gtest.h>

#include <vector>

namespace skiff::fpga {
namespace {

constexpr uint64_t kBase = 0x10000;
constexpr MemoryProfile kSlow{"slow", 10, 30, 30, 0};

struct Reads {
  double bytes_per_cycle = 0;
  int first_data = -1;  ///< the cycle
  int64_t strays = 0;
};

/// Both ports ask for the same burst as often as they may.
Reads read_flat_out(const MemoryProfile& profile, uint64_t address, int beats) {
  constexpr int kCycles = 39'000;
  std::vector<std::byte> bytes(8192);
  Ddr ddr(profile, 16, bytes, kBase);
  const MasterSignals master{.read = {true, address, beats}, .read_data_ready = true};
  Reads reads;
  for (int cycle = 0; cycle < kCycles; ++cycle) {
    const int valid = ddr.signals(0).read_data_valid + ddr.signals(1).read_data_valid;
    if (valid > 0 && reads.first_data < 0) reads.first_data = cycle;
    reads.bytes_per_cycle += 16.0 * valid / kCycles;
    ddr.clock(std::array{master, master});
  }
  reads.strays = ddr.stray_bursts();
  return reads;
}

TEST(Ddr, GivesItsBandwidthLessRefresh) {
  const Reads reads = read_flat_out(kSlow, kBase, 16);
  EXPECT_NEAR(reads.bytes_per_cycle, 10 * (1 - 350 / 7800.0), 0.05);
  EXPECT_GE(reads.first_data, 30);
  EXPECT_EQ(reads.strays, 0);
}

TEST(Ddr, ChargesSixtyFourBytesForLess) {
  EXPECT_NEAR(read_flat_out(kSlow, kBase, 1).bytes_per_cycle, 2.5 * (1 - 350 / 7800.0), 0.05);
}

TEST(Ddr, TakesEightBurstsAPort) {
  const MemoryProfile distant{"distant", 1000, 1000, 1000, 0};
  EXPECT_NEAR(read_flat_out(distant, kBase, 4).bytes_per_cycle, 2 * 8 * 64 / 1000.0, 0.1);
}

TEST(Ddr, CountsBurstsThatStray) {
  for (const uint64_t address : {kBase - 16, kBase + 8192, kBase + 4096 - 16, kBase + 1}) {
    EXPECT_GT(read_flat_out(kSlow, address, 2).strays, 0) << address;
  }
}

}  // namespace
}  // namespace skiff::fpga
