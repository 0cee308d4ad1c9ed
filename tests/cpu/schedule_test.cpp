// Branches that run side by side, and the arena that they share.
#include <gtest/gtest.h>

#include <random>

#include "cpu/cpu_plan.h"
#include "cpu/planned.h"

namespace skiff::conformance {
namespace {

const std::vector<cpu::CpuPlan::Fork>& forks_of(const Planned& planned) {
  return static_cast<const cpu::CpuPlan&>(*planned.plan).forks;
}

/// Chains of small layers from one image. Some overwrite their operands, and all write one Concat.
Vars small_heads(CaseBuilder& m) {
  const Var x = pointwise(m, m.input({1, 8, 7, 7}), 24);
  Vars heads;
  for (int head = 0; head < 3; ++head) {
    Var y = pointwise(m, x, 24);
    for (int i = 0; i < 6 + head; ++i) y = relu(pointwise(m, depthwise(m, y, square(3)), 24) + y);
    heads.push_back(y);
  }
  return {pointwise(m, concat(heads, 1), 24) + x};
}

TestCase case_of(Vars (*make)(CaseBuilder&)) {
  CaseBuilder maker("cpu", 1, Size::kNormal, false);
  return maker.finish(make(maker));
}

TEST(CpuBranches, GiveTheRightAnswerAndAllocateNothing) {
  expect_among_steps("conv_depthwise", small_heads);
}

TEST(CpuBranches, GiveTheBitsOfOneStepAtATimeOnEveryRun) {
  for (const int threads : {2, 3}) {
    Planned planned(case_of(small_heads), threads, "");
    ASSERT_FALSE(forks_of(planned).empty());
    EXPECT_EQ(std::ssize(forks_of(planned)[0]), threads);
    planned.profile();
    const Tensor expected = planned.outputs[0].clone();
    for (int run = 0; run < 30; ++run) {
      planned.plan->run(planned.inputs, planned.outputs, nullptr);
      ASSERT_EQ(compare(planned.outputs[0], expected, {}).wrong, 0);
    }
  }
}

TEST(CpuBranches, AreNotForOneThreadOrLargeLayers) {
  EXPECT_TRUE(forks_of(Planned(case_of(small_heads), 1, "")).empty());
  const TestCase large = case_of([](CaseBuilder& m) {
    const Var x = pointwise(m, m.input({1, 8, 60, 60}), 96);
    return Vars{pointwise(m, pointwise(m, x, 96) * pointwise(m, x, 96), 8)};
  });
  EXPECT_TRUE(forks_of(Planned(large, 2, "")).empty());
}

TEST(CpuBranches, PassOnTheErrorOfAnyThread) {
  Planned planned(case_of([](CaseBuilder& m) {
                    Vars heads;
                    for (int head = 0; head < 2; ++head) {
                      Var y = m.input({9, 40});
                      for (int i = 0; i < 16; ++i)
                        y = take(dense(m, y, 40), m.input({9}, {0, 8, DType::kInt64}), 0);
                      heads.push_back(y);
                    }
                    return heads;
                  }),
                  2, "");
  ASSERT_FALSE(forks_of(planned).empty());
  for (const size_t input : {size_t{1}, size_t{18}}) {
    planned.inputs[input].values<int64_t>()[4] = 9;
    EXPECT_THROW(planned.plan->run(planned.inputs, planned.outputs, nullptr), Error);
    planned.inputs[input].values<int64_t>()[4] = 0;
    EXPECT_NO_THROW(planned.plan->run(planned.inputs, planned.outputs, nullptr));
  }
}

/// Layers of one step each, which read recent buffers, and write a new one, one that they read, or
/// a part of one that another has begun. A layer's number is that of its step.
struct RandomLayers {
  explicit RandomLayers(unsigned seed) {
    std::minstd_rand random(seed);
    const auto recent = [&] {
      return layers.buffers - 1 - static_cast<int>(random() % std::min(layers.buffers, 7));
    };
    layers.buffers = 1;
    for (int64_t index = 0; index < 60; ++index) {
      const int64_t first = std::ssize(layers.uses);
      const int operand = recent();
      const int other = recent();
      const auto kind = random() % 8;
      layers.uses.push_back(
          {operand, static_cast<uint8_t>(kind == 0 ? cpu::kReads | cpu::kWrites : cpu::kReads)});
      if (other != operand && kind < 3)
        layers.uses.push_back({other, kind == 1 ? cpu::kWrites : cpu::kReads});
      if (kind > 1) layers.uses.push_back({layers.buffers++, cpu::kWrites});
      layers.in_order.push_back({{index, 1}, {first, std::ssize(layers.uses) - first}, {index, 1}});
      steps.push_back({.macs = static_cast<int64_t>(200'000 + random() % 800'000)});
    }
    for (int i = 0; i < layers.buffers; ++i)
      sizes.push_back(static_cast<int64_t>(1 + random() % 3000));
  }

  cpu::Layers layers;
  std::vector<cpu::Step> steps;
  std::vector<int64_t> sizes;
};

/// Whether the layer at one position has ended before that at another begins.
bool precedes(const cpu::Layers& layers, int first, int second) {
  const cpu::Layer& a = layers.in_order[first];
  const cpu::Layer& b = layers.in_order[second];
  return first < second && (a.fork.first != b.fork.first || a.branch == b.branch);
}

TEST(CpuBranches, KeepEveryUseOfABufferInOrderAndLiveBuffersApart) {
  int forked = 0;
  for (unsigned seed = 1; seed <= 24; ++seed) {
    auto [layers, steps, sizes] = RandomLayers(seed);
    cpu::find_branches(layers, steps, 2 + static_cast<int>(seed % 3), 8);
    ASSERT_EQ(layers.in_order.size(), steps.size());
    struct User {
      int position;
      int64_t number;
      uint8_t access;
    };
    std::vector<std::vector<User>> users(sizes.size());
    for (int position = 0; position < std::ssize(steps); ++position) {
      const cpu::Layer& layer = layers.in_order[position];
      forked += layer.branch >= 0 ? 1 : 0;
      for (const cpu::BufferUse& use : layers.uses_of(layer))
        users[use.buffer].push_back({position, layer.steps.first, use.access});
    }
    for (const std::vector<User>& all : users) {
      for (const User& a : all) {
        for (const User& b : all) {
          const bool conflict = (a.access | b.access) == (cpu::kReads | cpu::kWrites);
          ASSERT_TRUE(!conflict || a.number >= b.number || precedes(layers, a.position, b.position))
              << seed;
        }
      }
    }

    const cpu::ArenaLayout layout = cpu::lay_out_arena(layers, sizes, 2000);
    for (auto a = layout.placements.begin(); a != layout.placements.end(); ++a) {
      ASSERT_LE(a->offset + sizes[a->buffer], layout.bytes);
      for (auto b = a + 1; b != layout.placements.end(); ++b) {
        if (a->offset + sizes[a->buffer] <= b->offset || b->offset + sizes[b->buffer] <= a->offset)
          continue;
        for (const User& early : users[a->buffer]) {
          for (const User& late : users[b->buffer])
            ASSERT_TRUE(precedes(layers, early.position, late.position)) << seed;
        }
      }
    }
  }
  EXPECT_GT(forked, 24 * 60 / 4);
}

TEST(CpuArena, TensorsOfLikeSizeShareTheirMiddle) {
  cpu::Layers chain{.buffers = 3};
  for (int i = 0; i < 3; ++i) {
    chain.uses.push_back({i, cpu::kWrites});
    chain.in_order.push_back({{i, 1}, {i, 1}, {i, 1}});
  }
  const std::vector<int64_t> sizes{2048, 4096, 1024};
  const cpu::ArenaLayout layout = cpu::lay_out_arena(chain, sizes, 4096);
  EXPECT_EQ(layout.bytes, 4096);
  ASSERT_EQ(layout.placements.size(), 3);
  for (const auto& [buffer, offset] : layout.placements)
    EXPECT_EQ(offset + sizes[buffer] / 2, 2048);
}

}  // namespace
}  // namespace skiff::conformance
