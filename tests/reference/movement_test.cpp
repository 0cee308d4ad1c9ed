// The operators that move, pick and list elements.
#include "reference/tensors.h"

namespace skiff::test {
namespace {

using op::Indexing;

TEST(Transpose, SmallAndAcrossStrips) {
  EXPECT_TRUE(
      holds(run(op::Transpose{{2, 0, 1}}, {counting({2, 1, 3})}), {3, 2, 1}, {0, 3, 1, 4, 2, 5}));
  Doubles expected;
  for (int column = 0; column < 3; ++column) {
    for (int row = 0; row < 70; ++row) expected.push_back(row * 3 + column);
  }
  EXPECT_TRUE(holds(run(op::Transpose{}, {counting({70, 3})}), {3, 70}, expected));
}

TEST(Slice, BackwardsAndClamped) {
  EXPECT_TRUE(
      holds(run(op::Slice{}, {counting({2, 5}), list({99}), list({-99}), list({1}), list({-2})}),
            {2, 3}, {4, 2, 0, 9, 7, 5}));
}

TEST(Concat, SkipsEmptyParts) {
  EXPECT_TRUE(holds(run(op::Concat{-1}, {counting({2, 1}), counting({2, 0}), counting({2, 2})}),
                    {2, 3}, {0, 0, 1, 1, 2, 3}));
}

TEST(Pad, EveryMode) {
  using Mode = op::Pad::Mode;
  const std::vector operands{counting({3}), list({4, 1}), floats({}, {9})};
  EXPECT_TRUE(holds(run(op::Pad{Mode::kConstant}, operands), {8}, {9, 9, 9, 9, 0, 1, 2, 9}));
  EXPECT_TRUE(holds(run(op::Pad{Mode::kReflect}, operands), {8}, {0, 1, 2, 1, 0, 1, 2, 1}));
  EXPECT_TRUE(holds(run(op::Pad{Mode::kEdge}, operands), {8}, {0, 0, 0, 0, 0, 1, 2, 2}));
  EXPECT_TRUE(holds(run(op::Pad{Mode::kWrap}, operands), {8}, {2, 0, 1, 2, 0, 1, 2, 0}));
  EXPECT_TRUE(holds(run(op::Pad{Mode::kWrap}, {counting({3}), list({-1, 1})}), {3}, {1, 2, 1}));
}

TEST(Expand, RefusesAnAbsurdSize) {
  EXPECT_TRUE(holds(run(op::Expand{}, {counting({2, 1}), list({2})}), {2, 2}, {0, 0, 1, 1}));
  EXPECT_NE(refusal(op::Expand{}, {counting({1}), list({int64_t{1} << 40})}), "");
}

TEST(Gather, EveryIndexing) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(
      holds(run(op::Gather{Indexing::kSlices, 1}, {x, list({-1, 0})}), {2, 2}, {2, 0, 5, 3}));
  const Tensor indices = list({1, 0, 0, -1}).reshaped({2, 2});
  EXPECT_TRUE(holds(run(op::Gather{Indexing::kElements, 0}, {x, indices}), {2, 2}, {3, 1, 0, 4}));
  EXPECT_TRUE(holds(run(op::Gather{Indexing::kPoints, 0}, {x, indices}), {2}, {3, 2}));
  EXPECT_TRUE(holds(run(op::Gather{Indexing::kPoints, 1}, {x, list({2, 1}).reshaped({2, 1})}), {2},
                    {2, 4}));
}

TEST(Gather, NamesAnIndexOutside) {
  EXPECT_EQ(refusal(op::Gather{}, {counting({2, 3}), list({2})}),
            "index 2 is outside axis 0 of shape [2,3]");
  for (const Indexing indexing : {Indexing::kSlices, Indexing::kElements, Indexing::kPoints}) {
    const Shape updates = indexing == Indexing::kPoints ? Shape{} : Shape{1};
    EXPECT_NE(refusal(op::Gather{indexing}, {counting({2}), list({-3})}).find("index -3"),
              std::string::npos);
    EXPECT_NE(refusal(op::Scatter{indexing}, {counting({2}), list({2}), counting(updates)})
                  .find("index 2"),
              std::string::npos);
  }
}

TEST(Scatter, AppliesUpdatesInOrder) {
  const std::vector operands{counting({3}), list({1, -2}), floats({2}, {10, 20})};
  EXPECT_TRUE(holds(run(op::Scatter{}, operands), {3}, {0, 20, 2}));
  EXPECT_TRUE(holds(run(op::Scatter{.reduction = op::Scatter::Reduction::kAdd}, operands), {3},
                    {0, 31, 2}));
}

TEST(Lists, RangeShapeAndNonZero) {
  EXPECT_EQ(to_integers(run(op::Range{}, {list({10}), list({3}), list({-3})})), (Int64s{10, 7, 4}));
  EXPECT_EQ(to_integers(run(op::ShapeOf{}, {counting({2, 0})})), (Int64s{2, 0}));
  EXPECT_TRUE(
      holds(run(op::NonZero{}, {floats({2, 2}, {0, NAN, 1, 2})}), {2, 3}, {0, 1, 1, 1, 0, 1}));
}

}  // namespace
}  // namespace skiff::test
