// Whole quantised networks in the RTL under the stress memory model: fusion, views, and tiling.
#include "base/error.h"
#include "fpga/rig.h"
#include "ir/text.h"
#include "reference/evaluate.h"
#include "tools/conformance/layers.h"

namespace skiff::fpga {
namespace {

using namespace conformance;

/// Hardware that owns up to only part of its buffers, so that small maps need tiles and memory.
std::unique_ptr<Tap> cramped(uint32_t scratch_words) {
  auto tap = std::make_unique<Tap>("stress");
  const uint32_t lanes = tap->read(reg::kLanes);
  tap->on_read = [=](uint32_t address, uint32_t value) -> uint32_t {
    if (address == reg::kScratchBytes) return std::min(value, scratch_words * lanes);
    return address == reg::kSums ? 50 : address == reg::kLine ? 12 : value;
  };
  return tap;
}

/// Returns the profile.
std::vector<StepProfile> expect_exact(Rig& rig, const TestCase& test_case) {
  SCOPED_TRACE(to_string(test_case.graph));
  const std::vector<Tensor> expected = reference::evaluate(test_case.graph, test_case.inputs);
  std::vector<StepProfile> profile;
  const std::vector<Tensor> found = run(*rig.plan(test_case), test_case.inputs, expected, &profile);
  EXPECT_EQ(count_wrong(found, expected), 0);
  EXPECT_EQ(count_wrong(found, run_on_cpu(test_case)), 0);
  return profile;
}

Var shuffle_block(CaseBuilder& m, Var x) {
  const int64_t kept = x.size(1) / 2;
  const Var branch = byte_conv(m, channel_range(x, kept, x.size(1)), kept, square(1));
  return shuffle_channels(concat({channel_range(x, 0, kept), branch}, 1), 2);
}

Var pooled(CaseBuilder& m, Var x) {
  op::Pool pool{.window = square(3, m.pick({1, 2})), .count_padding = m.chance()};
  if (m.chance()) {
    pool.kind = op::Pool::Kind::kAverage;
    pool.integers = std::make_shared<IntegerMath>(IntegerMath{.zero = 9, .factors = {1.5F}});
  }
  return m.add(pool, {x});
}

Var enlarged(CaseBuilder& m, Var x) {
  if (m.chance()) return resize_by({.nearest = op::Resize::Nearest::kRoundPreferFloor}, x, 2, 2);
  Window window = Window::of(Shape::filled(2, m.integer(1, 4)));
  window.strides = {2, 2};
  const Var y = byte_conv_transpose(m, x, m.channels(20), window);
  return m.chance() ? byte_combine(m, y, byte_input(m, y.type().shape)) : y;
}

Var dilated(CaseBuilder& m, Var x) {
  Window window = square(3);
  window.dilations = window.pads_begin = window.pads_end = {m.integer(1, 6), m.integer(2, 6)};
  return byte_conv(m, x, m.channels(20), window);
}

Var any_block(CaseBuilder& m, Var x) {
  const int64_t channels = x.size(1);
  const int64_t side = std::max(x.size(2), x.size(3));
  switch (m.integer(0, 11)) {
    case 0: return byte_conv(m, x, m.channels(40), square(m.pick({1, 3}), side > 8 ? 2 : 1));
    case 1: return byte_conv(m, x, channels, square(m.pick({3, 5}), m.pick({1, 2})), channels);
    case 2: return byte_lookup(m, byte_combine(m, x, byte_conv(m, x, channels, square(1))));
    case 3: return byte_combine(m, byte_lookup(m, byte_conv(m, x, channels, square(1))), x);
    case 4: {
      const Var gate = byte_conv(m, byte_mean(m, x), m.pick<int64_t>({channels, 1}), square(1));
      return byte_combine(m, byte_lookup(m, gate), x, op::QuantizedBinary::Kind::kMul);
    }
    case 5: {
      if (channels > 40) return channel_range(x, m.integer(0, 19), m.integer(20, channels));
      return concat({byte_conv(m, x, m.channels(20), square(1)), x, byte_lookup(m, x)}, 1);
    }
    case 6: return channels > 1 ? shuffle_block(m, x) : x;
    case 7: return pooled(m, x);
    case 8: return side <= 8 ? enlarged(m, x) : pooled(m, x);
    case 9: return dilated(m, x);
    case 10: return byte_combine(m, x, m.constant({channels, 1, 1}, {-99, 99, DType::kInt8}));
    default: return byte_combine(m, slice(x, {-1}, {-kEnd}, {1}, {-1}), x);
  }
}

TestCase any_network(uint64_t seed) {
  CaseBuilder m("network", seed, Size::kNormal, false);
  Var x = byte_input(m, {m.batch(), m.channels(36), m.size(3, 14), m.size(3, 14)});
  Vars outputs;
  for (int block = 0; block < 6; ++block) {
    x = any_block(m, x);
    if (m.chance(0.15)) outputs.push_back(byte_lookup(m, x));
  }
  outputs.push_back(byte_lookup(m, x));
  return m.finish(outputs);
}

TEST(Networks, RandomOnesWithMapsOnChip) {
  Rig rig("stress");
  for (const uint64_t seed : seeds(12, 100)) {
    SCOPED_TRACE(seed);
    expect_exact(rig, any_network(seed));
  }
}

TEST(Networks, RandomOnesInTiles) {
  Rig rig(cramped(1300));
  for (const uint64_t seed : seeds(24, 120)) {
    SCOPED_TRACE(seed);
    expect_exact(rig, any_network(1000 + seed));
  }
}

TEST(Networks, StemsInTiles) {
  Rig rig(cramped(320));
  for (const uint64_t seed : seeds(6, 30)) {
    CaseBuilder m("stem", seed, Size::kNormal, false);
    const Var x = byte_input(m, {m.batch(), m.integer(1, 8), m.size(7, 12), m.size(20, 60)});
    const Window window = usual_window(m, m.in_turn({2, 3, 7}), m.integer(1, 3));
    expect_exact(rig, m.finish({byte_conv(m, x, 20, window)}));
  }
}

/// Paddle's `mul` reads the map in NCHW order, and the hardware holds it as NHWC.
TEST(Networks, MultiplyAFlattenedMap) {
  Rig rig("stress");
  for (const int64_t images : {1, 3}) {
    CaseBuilder m("flatten", images, Size::kNormal, false);
    const Var map = byte_conv(m, byte_input(m, {images, 9, 7, 7}), 5, square(3));
    expect_exact(rig, m.finish({byte_dense(m, reshape(map, {images, 5 * 7 * 7}), 10)}));
  }
}

TEST(Networks, JoinFlattenedMapsInLittleMemory) {
  auto tap = std::make_unique<Tap>("kv260");
  tap->buffer_bytes = 1 << 20;
  Rig rig(std::move(tap));
  CaseBuilder m("join", 0, Size::kNormal, false);
  const Var x = byte_input(m, {1, 4, 7, 7});
  const auto flat = [&] { return reshape(byte_conv(m, x, 64, square(1)), {1, 64 * 7 * 7}); };
  const Var first = flat();
  expect_exact(rig, m.finish({byte_dense(m, concat({first, flat()}, 1), 3)}));
}

TEST(Networks, MultiplyTheRowsOfAnImage) {
  Rig rig("stress");
  CaseBuilder m("rows", 0, Size::kNormal, false);
  const Var map = byte_conv(m, byte_input(m, {2, 9, 4, 5}), 6, square(1));
  expect_exact(rig, m.finish({byte_conv(m, byte_dense(m, map, 7), 3, square(3))}));
}

TEST(Networks, StreamFiltersLargerThanEveryBuffer) {
  Rig rig("kv260");
  CaseBuilder m("large", 0, Size::kNormal, false);
  expect_exact(rig, m.finish({byte_dense(m, byte_input(m, {2, 9000}), 40)}));
}

TEST(Networks, FuseAndKeepMapsOnChip) {
  Rig rig("kv260");
  CaseBuilder m("fused", 0, Size::kNormal, false);
  const Var x = byte_conv(m, byte_input(m, {1, 32, 12, 12}), 32, square(1));
  const Var sum = byte_lookup(m, byte_combine(m, x, byte_conv(m, x, 32, square(3))));
  const Var both = concat({sum, byte_conv(m, sum, 32, square(3), 32)}, 1);
  const Var y = byte_conv(m, shuffle_channels(both, 2), 32, square(1));
  std::vector<std::string> kernels;
  double cycles = 0;
  double array_cycles = 0;
  for (const StepProfile& step : expect_exact(rig, m.finish({y}))) {
    if (step.counters.empty()) continue;
    kernels.push_back(step.kernel);
    cycles += step.counters[0].second;
    array_cycles += step.counters[1].second;
  }
  EXPECT_EQ(join(kernels, " "), "dense dense+add+table depthwise dense");
  const int64_t words = 32 / rig.tap.read(reg::kLanes);
  EXPECT_EQ(rig.tap.read(reg::kWordsWritten), 12 * 12 * words);
  EXPECT_EQ(cycles, rig.tap.read(reg::kCycles));
  EXPECT_GE(array_cycles, 12 * 12 * words * words * (1 + 9 + 2));
}

}  // namespace
}  // namespace skiff::fpga
