// The GEMM that AMX runs, and the plans around it, on any CPU: plain loops stand in for the tile
// instructions, with the portable set's vectors.
#include "cpu/kernels/matrix/tile_gemm.h"

#include <gtest/gtest.h>

#include <cstring>

#include "cpu/cpu_plan.h"
#include "cpu/kernel_table.h"
#include "passes/specialize.h"
#include "reference/compare.h"
#include "tools/conformance/suite.h"

namespace skiff::cpu::portable {
namespace {

/// As AmxTiles. It touches the very bytes that they would, so a sanitizer sees any stray row.
struct LoopTiles {
  static void configure(int64_t depth_bytes) {
    EXPECT_TRUE(depth == 0 && depth_bytes > 0 && depth_bytes <= kTileStepBytes);
    depth = depth_bytes;
    std::memset(tiles, 0, sizeof tiles);
    ++calls;
  }
  static void release() { depth = 0; }

  template <int kTile>
  static void zero() {
    std::memset(tiles[kTile], 0, sizeof tiles[kTile]);
  }
  template <int kTile>
  static void load(const void* from, int64_t stride) {
    constexpr bool kIsLeft = kTile < 6;
    for (int64_t row = 0; row < (kIsLeft ? kTileHeight : depth / kKGroupBytes); ++row) {
      std::memcpy(tiles[kTile][row], static_cast<const std::byte*>(from) + row * stride,
                  kIsLeft ? static_cast<size_t>(depth) : sizeof(Ints));
    }
  }
  template <int kTile>
  static void stream(const void* from, int64_t stride) {
    load<kTile>(from, stride);
  }
  template <int kTile>
  static void store(void* to, int64_t stride) {
    for (int64_t row = 0; row < kTileHeight; ++row) {
      std::memcpy(static_cast<std::byte*>(to) + row * stride, tiles[kTile][row], sizeof(Ints));
    }
  }
  template <int kSums, int kLeft, int kRight, bool kRightIsUnsigned>
  static void dot() {
    for (int row = 0; row < kTileHeight; ++row) {
      uint32_t sums[kLanes];
      std::memcpy(sums, tiles[kSums][row], sizeof sums);
      for (int64_t k = 0; k < depth; ++k) {
        for (int column = 0; column < kLanes; ++column) {
          const int right =
              tiles[kRight][k / 4][4 * column + k % 4] & (kRightIsUnsigned ? 0xff : -1);
          sums[column] += static_cast<uint32_t>(tiles[kLeft][row][k] * right);
        }
      }
      std::memcpy(tiles[kSums][row], sums, sizeof sums);
    }
  }

  inline static int8_t tiles[8][kTileHeight][kTileStepBytes];
  inline static int64_t depth = 0;
  inline static int64_t calls = 0;
};

using namespace conformance;

std::vector<Tensor> run_with(const Int8BulkKernels* bulk, const TestCase& test_case) {
  InstructionSet set = *instruction_sets("portable").front();
  Int8Kernels integers = *set.integers;
  integers.bulk = bulk;
  set.integers = &integers;
  WeightCache weights;
  const Cancellation cancelled;
  Resources resources{{&set}, {1, {}}, {}, weights, cancelled};

  std::vector<Value> types;
  for (const Tensor& input : test_case.inputs) types.push_back({Type::of(input)});
  const Graph graph = specialize(test_case.graph, types);
  std::vector<Tensor> outputs;
  for (const ValueId id : graph.outputs) outputs.emplace_back(graph.dtype(id), graph.shape(id));
  Planner planner(graph, resources);
  planner.plan(choose_kernels(planner))->run(test_case.inputs, outputs, nullptr);
  return outputs;
}

/// The conformance suite holds the portable set itself to the reference.
void expect_same_on_tiles(const TestCase& test_case) {
  static constexpr Int8BulkKernels kTiles = tile_kernels<LoopTiles>(
      copy_lhs_bytes, [](int64_t, int64_t, int64_t run, int64_t) { return run > 0; });
  const std::vector<Tensor> outputs = run_with(&kTiles, test_case);
  const std::vector<Tensor> expected = run_with(nullptr, test_case);
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_EQ(compare(outputs[i], expected[i], {}).wrong, 0);
  }
}

class TileGemm : public testing::TestWithParam<std::string_view> {};

TEST_P(TileGemm, GivesTheBitsOfVectors) {
  const int64_t before = LoopTiles::calls;
  for (const Family& family : families()) {
    if (family.name != GetParam()) continue;
    for (uint64_t seed = 0; seed < 8; ++seed) {
      SCOPED_TRACE(seed);
      CaseBuilder maker(family.name, seed, Size::kNormal, false);
      const TestCase test_case = maker.finish(family.make(maker));
      expect_same_on_tiles(test_case);
    }
  }
  EXPECT_GT(LoopTiles::calls, before);
}

INSTANTIATE_TEST_SUITE_P(Int8, TileGemm,
                         testing::Values("int8_conv_any", "int8_conv_pointwise", "int8_conv_3x3",
                                         "int8_conv_deep", "int8_conv_grouped",
                                         "int8_conv_transposed", "int8_conv_of_floats",
                                         "int8_gemm_and_followers", "int8_residual_gemms",
                                         "int8_matmul_dense", "int8_packed_dynamic",
                                         "int8_packed_dynamic_windows", "int8_packed_extremes"));

}  // namespace
}  // namespace skiff::cpu::portable
