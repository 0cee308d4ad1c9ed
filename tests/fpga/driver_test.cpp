// Faults end in a clear error and the next run works; and the buffer is shared out safely.
#include <cstring>
#include <thread>
#include <utility>

#include "base/error.h"
#include "core/support.h"
#include "fpga/rig.h"
#include "reference/evaluate.h"
#include "runtime/model_state.h"
#include "skiff/predictor.h"
#include "tools/conformance/layers.h"

namespace skiff::fpga {
namespace {

using namespace conformance;

TestCase one_conv(uint64_t seed, int64_t channels = 32) {
  CaseBuilder m("driver", seed, Size::kNormal, false);
  return m.finish({byte_conv(m, byte_input(m, {1, channels, 9, 9}), channels, square(3))});
}

#define EXPECT_ERROR(statement, words)                            \
  {                                                               \
    const std::string message = error_of([&] { statement; });     \
    EXPECT_NE(message.find(words), std::string::npos) << message; \
  }

class Faults : public testing::Test {
 protected:
  int64_t wrong_in_a_run() {
    return count_wrong(run(*plan_, test_case_.inputs, expected_), expected_);
  }

  /// Runs with the first descriptor of this operation changed.
  void run_with(uint32_t operation, size_t field, uint32_t value) {
    ASSERT_EQ(wrong_in_a_run(), 0);
    Extent extent{tap_.read(reg::kRingAddress), sizeof(Descriptor)};
    auto* descriptor = reinterpret_cast<Descriptor*>(&tap_.buffer()[extent.offset]);
    for (; ((*descriptor)[0] & 0xF) != operation; ++descriptor) extent.offset += extent.bytes;
    (*descriptor)[field] = value;
    tap_.to_device(extent);
    wrong_in_a_run();
  }

  /// Does to the program what a run that went astray might have done.
  void scribble() {
    const Extent extent{tap_.read(reg::kRingAddress), sizeof(Descriptor)};
    std::memset(&tap_.buffer()[extent.offset], 0xEE, extent.bytes);
    tap_.to_device(extent);
  }

  /// Nothing mends the buffer but the driver.
  void TearDown() override {
    tap_.on_read = nullptr;
    tap_.on_wait = nullptr;
    tap_.clock_runs = true;
    EXPECT_EQ(wrong_in_a_run(), 0);
  }

  Rig rig_{"stress"};
  Tap& tap_ = rig_.tap;
  TestCase test_case_ = one_conv(0);
  std::vector<Tensor> expected_ = reference::evaluate(test_case_.graph, test_case_.inputs);
  std::unique_ptr<Plan> plan_ = rig_.plan(test_case_);
};

TEST_F(Faults, UnknownOperation) { EXPECT_ERROR(run_with(flag::kCompute, 0, 9), "bad descriptor"); }

TEST_F(Faults, TooFewFilters) { EXPECT_ERROR(run_with(flag::kCompute, 3, 5), "bad descriptor"); }

TEST_F(Faults, StoreAcrossTheEndOfTheBuffer) {
  EXPECT_ERROR(run_with(flag::kStore, 2, tap_.buffer().size() - 64), "outside its buffer");
}

TEST_F(Faults, LoadFromBelowTheBuffer) {
  EXPECT_ERROR(run_with(flag::kLoad, 2, 0U - 4096), "outside its buffer");
}

TEST_F(Faults, ResultOutsideTheScratchpad) {
  EXPECT_ERROR(run_with(flag::kCompute, 17, 0xF00000), "outside its scratchpad");
}

TEST_F(Faults, BusErrorOnARead) {
  tap_.simulator->fail_burst(7);
  EXPECT_ERROR(wrong_in_a_run(), "a bus error on a read");
}

TEST_F(Faults, BusErrorOnAWrite) {
  // The last burst of a run is a write.
  const int64_t before = tap_.simulator->bursts();
  ASSERT_EQ(wrong_in_a_run(), 0);
  tap_.simulator->fail_burst(tap_.simulator->bursts() - before - 1);
  EXPECT_ERROR(wrong_in_a_run(), "a bus error on a write");
}

TEST_F(Faults, MemoryThatStopsAnswering) {
  tap_.simulator->freeze_memory(300'000);
  EXPECT_ERROR(wrong_in_a_run(), "a hang");
}

TEST_F(Faults, AcceleratorThatDoesNotReportItsHang) {
  tap_.clock_runs = false;
  tap_.on_read = [](uint32_t, uint32_t) { return 0U; };
  EXPECT_ERROR(wrong_in_a_run(), "hangs");
  tap_.on_read = [](uint32_t, uint32_t) { return reg::kBusy; };
  EXPECT_ERROR(wrong_in_a_run(), "does not answer");
  tap_.on_read = nullptr;
  scribble();
}

TEST_F(Faults, AcceleratorThatVanishesDuringARun) {
  tap_.clock_runs = false;
  tap_.on_wait = [&] { tap_.on_read = [](uint32_t, uint32_t) { return UINT32_MAX; }; };
  EXPECT_ERROR(wrong_in_a_run(), "an unknown fault");
  EXPECT_ERROR(wrong_in_a_run(), "does not answer");
}

TEST_F(Faults, TransportThatFailsDuringARun) {
  tap_.on_wait = [] { fail("no interrupt"); };
  EXPECT_ERROR(wrong_in_a_run(), "no interrupt");
  scribble();
}

TEST_F(Faults, ResetWithBurstsInFlight) {
  ASSERT_EQ(wrong_in_a_run(), 0);
  const int64_t cycles = tap_.read(reg::kCycles);
  tap_.clock_runs = false;
  for (int tenths = 1; tenths < 9; ++tenths) {
    tap_.on_wait = [&, first = true]() mutable {
      if (!std::exchange(first, false)) return;
      tap_.simulator->wait(cycles * tenths / 10);
      tap_.simulator->reset();
    };
    EXPECT_ERROR(wrong_in_a_run(), "hangs");
  }
}

/// The last run's results are still in the buffer, and must not pass for this one's.
TEST_F(Faults, RegisterWritesThatAreLost) {
  ASSERT_EQ(wrong_in_a_run(), 0);
  tap_.lost_register = reg::kRingHead;  // it stays at the tail, so the run is empty
  EXPECT_ERROR(wrong_in_a_run(), "after 0 of");
  tap_.lost_register = reg::kControl;  // which leaves `done` set
  ASSERT_EQ(wrong_in_a_run(), 0);
  tap_.lost_register = reg::kRingTail;
  tap_.clock_runs = false;
  EXPECT_ERROR(wrong_in_a_run(), "hangs");
  tap_.lost_register = reg::kId;
}

TEST_F(Faults, CancelledRun) {
  rig_.cancelled.request();
  EXPECT_GT(wrong_in_a_run(), 0);
  rig_.cancelled.clear();
  scribble();
}

TEST_F(Faults, MissingCacheMaintenanceShowsInTheSimulator) {
  tap_.flushes = false;
  EXPECT_GT(wrong_in_a_run(), 0);
  tap_.flushes = true;
  tap_.invalidates = false;
  EXPECT_GT(wrong_in_a_run(), 0);
  tap_.invalidates = true;
}

TEST(Driver, RefusesAnotherBitstream) {
  auto tap = std::make_unique<Tap>("kv260");
  tap->on_read = [](uint32_t, uint32_t) { return 0x1234U; };
  EXPECT_ERROR(Driver(std::move(tap)), "ID is 0x00001234");
}

TEST(Driver, RefusesImpossibleSizes) {
  for (const uint32_t broken : {reg::kLanes, reg::kScratchBytes, reg::kSums, reg::kLine}) {
    auto tap = std::make_unique<Tap>("kv260");
    tap->on_read = [=](uint32_t address, uint32_t value) { return address == broken ? 0 : value; };
    EXPECT_ERROR(Driver(std::move(tap)), "reports sizes");
  }
}

TEST(Driver, RefusesABufferThatTheBusCannotReach) {
  for (const uint64_t offset : {uint64_t{64}, uint64_t{1} << 40}) {
    auto tap = std::make_unique<Tap>("kv260");
    tap->bus_offset = offset;
    EXPECT_ERROR(Driver(std::move(tap)), "start on a page, and lie below 2^40");
  }
}

TEST(Driver, SharesEqualFiltersAndGetsItsBufferBack) {
  auto tap = std::make_unique<Tap>("kv260");
  tap->buffer_bytes = 72 << 10;  // the filters take 37 KB
  Rig rig(std::move(tap));
  const TestCase second = one_conv(2, 64);
  {
    const std::unique_ptr<Plan> plans[] = {rig.plan(one_conv(1, 64)), rig.plan(one_conv(1, 64))};
    EXPECT_ERROR(rig.plan(second), "no room");
  }
  const std::vector<Tensor> expected = reference::evaluate(second.graph, second.inputs);
  EXPECT_EQ(count_wrong(run(*rig.plan(second), second.inputs, expected), expected), 0);
}

TEST(Driver, ServesPredictorsOnSeveralThreads) {
  const auto work = [](uint64_t seed) {
    const TestCase test_case = one_conv(seed);
    const std::vector<Tensor> expected = reference::evaluate(test_case.graph, test_case.inputs);
    Predictor predictor(make_model({.graph = test_case.graph}), options_under("kv260"));
    for (int round = 0; round < 5; ++round) {
      std::vector<Tensor> outputs(1);
      predictor.run_into(test_case.inputs, outputs);
      EXPECT_EQ(count_wrong(outputs, expected), 0);
    }
  };
  std::thread other(work, 1);
  work(2);
  other.join();
}

TEST(Simulator, NamesTheChoices) {
  EXPECT_ERROR(open_simulator("huge", "kv260"), "small");
  EXPECT_ERROR(open_simulator("small", "fast"), "kv260, half-bandwidth, ultra96, stress");
}

}  // namespace
}  // namespace skiff::fpga
