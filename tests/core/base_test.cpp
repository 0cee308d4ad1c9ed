// Shapes, tensors, conversions, files, and the helpers that back ends share.
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstring>
#include <future>
#include <thread>

#include "backend/memory_planner.h"
#include "backend/movement.h"
#include "backend/weight_cache.h"
#include "base/file.h"
#include "base/half.h"
#include "base/math.h"
#include "base/pages.h"
#include "core/support.h"
#include "reference/evaluate.h"

namespace skiff {
namespace {

TEST(Tensor, RefusesAbsurdSizesBeforeAllocating) {
  EXPECT_THROW(Tensor(DType::kFloat32, {int64_t{1} << 40, int64_t{1} << 40}), Error);
  EXPECT_THROW(Tensor(DType::kFloat32, {int64_t{1} << 40}), Error);
  EXPECT_THROW(Tensor(DType::kFloat32, {2, kFree}), Error);
  EXPECT_THROW(Tensor(DType::kFloat32, {2, -7}), Error);
  EXPECT_THROW(Shape::filled(Shape::kMaxRank + 1, 1), Unsupported);
}

TEST(Tensor, ChecksTheTypeOfItsValues) {
  EXPECT_EQ(error_of([] { noise({2}).values<int32_t>(); }), "the tensor holds float32, not int32");
}

TEST(Half, EveryValueSurvivesARoundTrip) {
  for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    const float value = half_to_float(static_cast<uint16_t>(bits));
    ASSERT_TRUE(std::isnan(value) || float_to_half(value) == bits) << bits;
  }
}

TEST(Half, RoundsTiesToEven) {
  EXPECT_EQ(half_to_float(float_to_half(2049)), 2048);
  EXPECT_EQ(half_to_float(float_to_half(2051)), 2052);
  EXPECT_EQ(half_to_float(float_to_half(65519)), 65504);
  EXPECT_EQ(half_to_float(float_to_half(65520)), INFINITY);
  EXPECT_EQ(half_to_float(float_to_half(0x1p-25F)), 0);
  EXPECT_EQ(half_to_float(float_to_half(0x1.8p-24F)), 0x1p-23F);
  EXPECT_EQ(bfloat16_to_float(float_to_bfloat16(257)), 256);
}

TEST(Convert, FloatsSaturateIntoIntegers) {
  const Tensor x = tensor_of({4}, {-2.9, NAN, 1e30, -1e30});
  EXPECT_EQ(to_integers(x), (std::vector<int64_t>{-2, 0, INT64_MAX, INT64_MIN}));
}

TEST(File, LinesAreTheSameHoweverTheyWereSaved) {
  const std::string path = testing::TempDir() + "skiff lines.txt";
  for (const char* text : {"a\n\nb\n", "a\r\n\r\nb", "\357\273\277a\r\rb\r"}) {
    write_file(path, as_bytes(text));
    EXPECT_EQ(read_lines(path), (std::vector<std::string>{"a", "", "b"})) << text;
  }
  std::remove(path.c_str());
}

TEST(MemoryPlanner, LiveBlocksNeverOverlap) {
  std::mt19937 random(3);
  std::vector<ArenaBlock> blocks(300);
  for (ArenaBlock& block : blocks) {
    const int first = static_cast<int>(random() % 200);
    block = {static_cast<int64_t>(random() % 5000), first, first + static_cast<int>(random() % 40)};
  }
  const int64_t arena = place_blocks(blocks);
  for (const ArenaBlock& a : blocks) {
    ASSERT_EQ(a.offset % kAlignment, 0);
    ASSERT_LE(a.offset + a.bytes, arena);
    for (const ArenaBlock* b = blocks.data(); b != &a; ++b) {
      ASSERT_TRUE(a.last_step < b->first_step || b->last_step < a.first_step ||
                  a.offset + a.bytes <= b->offset || b->offset + b->bytes <= a.offset);
    }
  }
}

TEST(MemoryPlanner, AChainNeedsTwoBlocks) {
  std::vector<ArenaBlock> blocks(50);
  for (int step = 0; step < 50; ++step) blocks[step] = {1024, step, step + 1};
  EXPECT_EQ(place_blocks(blocks), 2048);
}

TEST(WeightCache, PacksOnceAndForgetsWithTheSource) {
  WeightCache cache;
  int packings = 0;
  const auto pack = [&] { return WeightCache::Packed{std::make_shared<int>(++packings), 100}; };
  Tensor source = noise({2, 3});
  EXPECT_EQ(*cache.get<int>(source, "rows", pack), 1);
  EXPECT_EQ(*cache.get<int>(source, "rows", pack), 1);
  EXPECT_EQ(*cache.get<int>(source, "tiles", pack), 2);
  EXPECT_EQ(*cache.get<int>(source.reshaped({3, 2}), "rows", pack), 3);
  EXPECT_EQ(cache.bytes(), 300);
  source = {};
  cache.sweep();
  EXPECT_EQ(cache.bytes(), 0);
}

TEST(WeightCache, ServesAChildForkedWhileAnotherThreadPacks) {
  WeightCache cache;
  const Tensor source = noise({2, 3});
  const auto packed = [](int value) { return WeightCache::Packed{std::make_shared<int>(value)}; };
  std::promise<void> packing;
  std::promise<void> forked;
  std::thread packer([&] {
    cache.get<int>(source, "rows", [&] {
      cache.get<int>(source, "inner", [&] { return packed(0); });
      packing.set_value();
      forked.get_future().wait();
      return packed(1);
    });
  });
  packing.get_future().wait();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(*cache.get<int>(source, "rows", [&] { return packed(2); }) == 2 ? 0 : 1);
  }
  forked.set_value();
  EXPECT_EQ(*cache.get<int>(source, "rows", [&] { return packed(3); }), 1);
  packer.join();
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Slabs, AFreedBlockGivesBackItsOwnPagesAlone) {
  constexpr int kBytes = 600'100;
  Slabs slabs;
  std::vector<std::shared_ptr<std::byte>> blocks;
  for (int i = 0; i < 4; ++i) {
    std::memset(blocks.emplace_back(slabs.allocate(kBytes)).get(), 1, kBytes);
  }
  const std::byte* middle = blocks[2].get() + kBytes / 2;
  const std::weak_ptr<std::byte> watcher = blocks[2];
  blocks[2].reset();
  EXPECT_TRUE(watcher.expired());
  EXPECT_EQ(*middle, std::byte{0});  // a page that was given back reads as zeros
  for (const int i : {1, 3}) {
    EXPECT_EQ(std::count(blocks[i].get(), blocks[i].get() + kBytes, std::byte{1}), kBytes);
  }
}

/// Runs a graph's one node as strided copies, and holds that to the reference kernel.
void expect_copies_agree(const std::function<Var(Var)>& build) {
  const Tensor x = noise({3, 4, 5});
  Builder b;
  const Graph graph = b.finish({build(b.input(Type::of(x)))});
  const Node& node = graph.nodes[0];
  std::vector<double> result(graph.shape(node.output()).elements(), NAN);
  for (const StridedCopy& whole : strided_copies(graph, node)) {
    const StridedCopy copy = simplified(whole);
    std::vector<double> source{0};
    if (copy.slot != StridedCopy::kZeros) {
      const ValueId id = node.inputs[copy.slot];
      source = to_doubles(graph.is_constant(id) ? graph.constant(id) : x);
    }
    Shape index = Shape::filled(copy.extent.rank(), 0);
    do {
      double& cell = result.at(copy.to.offset + dot(index, copy.to.strides));
      ASSERT_TRUE(std::isnan(cell)) << "written twice";
      cell = source.at(copy.from.offset + dot(index, copy.from.strides));
    } while (advance(index, copy.extent));
  }
  expect_close(tensor_of(graph.shape(node.output()), result),
               reference::evaluate(graph, std::array{x})[0]);
}

TEST(Movement, CopiesAgreeWithTheReference) {
  expect_copies_agree([](Var x) { return transpose(x, {2, 0, 1}); });
  expect_copies_agree([](Var x) { return reshape(x, {6, -1}); });
  expect_copies_agree([](Var x) { return slice(x, {-1, 1}, {-9, kEnd}, {2, 0}, {-2, 1}); });
  expect_copies_agree([](Var x) {
    return concat({x, x.builder().constant(noise({3, 1, 5})), x}, 1);
  });
  expect_copies_agree([](Var x) { return expand(x, {2, 1, 1, 1}); });
  using enum op::Pad::Mode;
  for (const op::Pad::Mode mode : {kConstant, kReflect, kEdge, kWrap}) {
    expect_copies_agree([&](Var x) {
      Builder& b = x.builder();
      return b.add(op::Pad{mode}, {x, b.integers({1, 0, 7, 2, 3, -1}), b.scalar(9)});
    });
  }
}

TEST(Movement, AReshapeIsAViewWhereStridesAllow) {
  const Shape channels_last{120, 1, 24, 6};  // of [2,6,5,4]
  EXPECT_EQ(reshaped_strides({2, 6, 5, 4}, channels_last, {2, 2, 3, 20}), (Shape{120, 3, 1, 6}));
  EXPECT_FALSE(reshaped_strides({2, 6, 5, 4}, channels_last, {2, 120}));
}

}  // namespace
}  // namespace skiff
