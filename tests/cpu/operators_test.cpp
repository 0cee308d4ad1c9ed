// The corners of the CPU's kernels for indexing, sampling, integers and copies: shapes that take
// each of their paths, on each instruction set and with several threads.
#include <gtest/gtest.h>

#include <cmath>

#include "cpu/planned.h"
#include "tools/conformance/suite.h"

namespace skiff::conformance {
namespace {

using Reduced = op::Reduce::Kind;

/// As the conformance suite runs a family that must stay on the CPU.
void conform(Vars (*make)(CaseBuilder&), uint64_t seeds) {
  for (const int threads : {1, 3}) {
    const Target target{"cpu", {.device = "cpu", .precision = "fp32", .threads = threads}};
    for (uint64_t seed = 0; seed < seeds; ++seed) {
      ASSERT_EQ(
          run({"operators", make, kOnCpu}, seed + threads * seeds, Size::kNormal, target).failure,
          "");
    }
  }
}

Var indices_below(CaseBuilder& m, const Shape& shape, int64_t size) {
  const auto bound = static_cast<double>(size);
  return m.input(shape, {-bound, bound - 1, m.pick({DType::kInt32, DType::kInt64})});
}

TEST(CpuOperators, GatherAndScatterInEveryForm) {
  conform(
      [](CaseBuilder& m) {
        using enum op::Scatter::Reduction;
        const auto reduction = m.in_turn({kReplace, kAdd, kReplace, kMul, kMin, kReplace, kMax});
        const Values values{-3, 3,
                            reduction != kReplace ? DType::kFloat32
                                                  : m.pick({DType::kFloat32, DType::kInt64,
                                                            DType::kInt16, DType::kUInt8})};
        const Var x = m.input({3, 37, 41, 5}, values);
        const auto indexing =
            m.in_turn({op::Indexing::kSlices, op::Indexing::kElements, op::Indexing::kPoints});
        const int64_t axis = m.integer(0, indexing == op::Indexing::kPoints ? 1 : 3);
        Shape shape{2, 30, 41, 4};
        shape[axis] += 3;
        if (indexing == op::Indexing::kSlices) shape = {2, 4};
        if (indexing == op::Indexing::kPoints) shape = {3, 150, m.integer(1, 3)};
        const Var indices =
            indices_below(m, shape, indexing == op::Indexing::kPoints ? 3 : x.size(axis));
        const Var gathered = m.add(op::Gather{indexing, axis}, {x, indices});
        const Var updates = m.input(gathered.type().shape, values);
        return Vars{gathered, m.add(op::Scatter{indexing, axis, reduction}, {x, indices, updates})};
      },
      11);
}

TEST(CpuOperators, TopKAndArgExtremesKeepTheOrderOfTiesZerosAndNans) {
  conform(
      [](CaseBuilder& m) {
        const Shape shape{3, m.pick({1, 7, 900}), 5};
        const Var x =
            m.chance()
                ? m.input(shape)
                : m.input_of(shape, {0, -0.0, NAN, 2, -INFINITY, 2, -NAN, INFINITY, -1, 0, 1e-30});
        m.test_case().accuracy = Accuracy::kExact;
        const int64_t k = std::min(m.pick<int64_t>({1, 5, 300, 900}), shape[1]);
        Vars results = m.builder().add_multi(op::TopK{1, m.in_turn({true, false})},
                                             Vars{x, m.builder().integers({k})});
        results.push_back(
            m.add(op::Reduce{m.pick({Reduced::kArgMax, Reduced::kArgMin}), m.chance(), m.chance()},
                  {x, m.builder().integers({m.integer(1, 2)})}));
        return results;
      },
      12);
}

TEST(CpuOperators, GridSampleWithEveryPadding) {
  conform(
      [](CaseBuilder& m) {
        using enum op::GridSample::Padding;
        const op::GridSample sample{
            m.in_turn({op::Resize::Mode::kLinear, op::Resize::Mode::kNearest}),
            m.in_turn({kZeros, kBorder, kReflection}), m.chance()};
        const Var x = m.input({2, m.channels(40), m.pick({1, 5, 9}), 7});
        const Var odd =
            m.input_of({2, 14, 4, 2}, {-1, 1, 0, NAN, 0.25, 1e30, -1, -INFINITY, 1, 0.5, -3});
        const Var both = concat({m.add(sample, {x, m.input({2, 14, 9, 2}, {-3.5, 3.5})}),
                                 m.add(sample, {x, m.input({2, 14, 9, 2})})},
                                3);
        return Vars{relu(both), m.add(sample, {x, odd})};
      },
      12);
}

TEST(CpuOperators, RoiAlignOfBoxesThatAreTinyHugeOrInsideOut) {
  conform(
      [](CaseBuilder& m) {
        const op::RoiAlign align{.height = 3,
                                 .width = 2,
                                 .samples = m.in_turn({0, 2, 5}),
                                 .scale = 0.5F,
                                 .half_pixel = m.in_turn({true, false})};
        const Var x = m.input({2, m.channels(40), m.pick({1, 12}), 9});
        return Vars{
            m.add(align, {x, m.input({30, 4}, {-6, 30}), m.input({30}, {0, 1, DType::kInt64})})};
      },
      6);
}

TEST(CpuOperators, RunningTotalsOfIntegersWrap) {
  conform(
      [](CaseBuilder& m) {
        const Var x = m.input({3, m.pick({1, 130}), 70},
                              {-2e9, 2e9, m.in_turn({DType::kInt32, DType::kInt64})});
        const Var axis = m.builder().integers({m.integer(-3, 2)});
        const Reduced kind =
            m.pick({Reduced::kSum, Reduced::kProduct, Reduced::kMax, Reduced::kMin});
        return Vars{m.add(op::Cumulative{m.chance(), m.chance(), m.chance()}, {x, axis}),
                    reduce(kind, x, axis, m.chance()), reduce(kind, x, {0, 2}, m.chance())};
      },
      8);
}

TEST(CpuOperators, IndicesAreComputedFromFloats) {
  conform(
      [](CaseBuilder& m) {
        const DType dtype = m.in_turn({DType::kInt32, DType::kInt64, DType::kInt16});
        const Var x = m.input({37, m.pick({2, 300})}, {-4e4, 4e4});
        const Var row =
            cast(apply(m.pick({Fn::kFloor, Fn::kCeil, Fn::kRound, Fn::kAbs}), x / 3), dtype);
        const Var step = m.input({37, 1}, {-2, 2, dtype});
        const Var index = clamp(row, -9000, 9000) * 30000 +
                          apply(m.pick({Fn::kDiv, Fn::kMod, Fn::kRem}), row, step);
        m.test_case().accuracy = Accuracy::kExact;
        return Vars{select(apply(Fn::kNot, less(index, step)), -index,
                           apply(Fn::kAbs, apply(Fn::kNot, index))),
                    cast(row - step, DType::kFloat32)};
      },
      6);
}

TEST(CpuOperators, FusionsLeaveIntegerArithmeticToItsOwnStep) {
  expect_among_steps("resize map_wide", [](CaseBuilder& m) {
    const Var larger = resize_by({}, m.input({1, 10, 5, 6}, {-50, 50}), 2, 2);
    return Vars{cast(cast(larger, DType::kInt32) / 3, DType::kFloat32)};
  });
  expect_among_steps("map_wide", [](CaseBuilder& m) {
    const Var x = m.input({1, 8, 30, 30}, {-50, 50, DType::kInt32});
    return Vars{pointwise(m, cast(x / 3, DType::kFloat32), 8)};
  });
}

TEST(CpuOperators, MapsOfShortRows) {
  expect_among_steps("map", [](CaseBuilder& m) {
    const Var boxes = slice(m.input({700, 4}), {1}, {3}, {1});
    const Var points = slice(transpose(m.input({200, 17, 3}), {1, 2, 0}), {0}, {2}, {1});
    return Vars{apply(Fn::kExp, boxes * m.constant({2})) * m.input({700, 1}), less(boxes, 0.25),
                points * m.constant({200}) + m.input({17, 1, 1})};
  });
}

TEST(CpuOperators, NormsOfShortRows) {
  expect_steps("norm norm", [](CaseBuilder& m) {
    const Var scale = m.constant({19, 1});
    return Vars{
        m.add(op::Norm{}, {m.input({2, 43, 21}, {9, 11}), m.constant({21}), m.constant({21})}),
        m.add(op::Norm{.center = false}, {m.input({3, 19, 48}), scale, Var()})};
  });
}

TEST(CpuOperators, CopiesOfEveryShapeOfRun) {
  expect_among_steps("copy", [](CaseBuilder& m) {
    const Var x = m.input({3, 256, 22});
    const Var padded =
        m.add(op::Pad{}, {x, m.builder().integers({0, 0, 5, 0, 0, 7}), m.builder().scalar(2)});
    return Vars{transpose(x, {0, 2, 1}), slice(x, {1}, {kEnd}, {2}, {2}), slice(x, {2}, {5}, {2}),
                padded, transpose(m.input({5, 30, 2, 9, 2}), {0, 4, 3, 1, 2})};
  });
}

TEST(CpuOperators, ADenseBlockCopiesNothing) {
  expect_steps(
      "copy conv_pointwise conv_pointwise conv_pointwise conv_pointwise conv_pointwise copy",
      [](CaseBuilder& m) {
        Vars features{pointwise(m, m.input({1, 9, 6, 7}), 11)};
        features.push_back(pointwise(m, features[0], 6));
        for (int i = 0; i < 2; ++i) features.push_back(pointwise(m, concat(features, 1), 6));
        return Vars{pointwise(m, concat(features, 1), 3)};
      });
}

}  // namespace
}  // namespace skiff::conformance
