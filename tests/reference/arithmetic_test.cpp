// Map, quantisation, MatMul, the operators along axes, and recurrent layers.
#include "reference/tensors.h"

namespace skiff::test {
namespace {

using Kind = op::Reduce::Kind;

Tensor call(Fn fn, const std::vector<Tensor>& operands) {
  op::Map map;
  std::vector<uint8_t> terms;
  for (const Tensor& operand : operands)
    terms.push_back(map.expr.input(terms.size(), operand.dtype()));
  map.expr.finish(map.expr.apply(fn, terms));
  return run(map, operands);
}

Int64s on_integers(Fn fn, const Int64s& a, const Int64s& b, DType dtype = DType::kInt64) {
  return to_integers(call(fn, {list(a, dtype), list(b, dtype)}));
}

TEST(Map, IntegersAreExactAndWrap) {
  EXPECT_EQ(on_integers(Fn::kAdd, {INT64_MAX - 1, INT64_MAX}, {1, 1}),
            (Int64s{INT64_MAX, INT64_MIN}));
  EXPECT_EQ(on_integers(Fn::kMul, {100, -128}, {2, -1}, DType::kInt8), (Int64s{-56, -128}));
  EXPECT_EQ(on_integers(Fn::kPow, {3, 2, -1, -1, 0}, {39, -1, -2, -3, 0}),
            (Int64s{4052555153018976267, 0, 1, -1, 1}));
}

TEST(Map, DivisionNeverTraps) {
  const Int64s a{7, -7, 7, 5, INT64_MIN};
  const Int64s b{2, 2, -2, 0, -1};
  EXPECT_EQ(on_integers(Fn::kDiv, a, b), (Int64s{3, -3, -3, 0, INT64_MIN}));
  EXPECT_EQ(on_integers(Fn::kMod, a, b), (Int64s{1, 1, -1, 0, 0}));
  EXPECT_EQ(on_integers(Fn::kRem, a, b), (Int64s{1, -1, 1, 0, 0}));
}

TEST(Map, Uint64IsUnsigned) {
  EXPECT_EQ(on_integers(Fn::kLess, {-1, 1}, {1, -1}, DType::kUInt64), (Int64s{0, 1}));
  EXPECT_EQ(on_integers(Fn::kDiv, {-2}, {2}, DType::kUInt64), (Int64s{INT64_MAX}));
  EXPECT_EQ(on_integers(Fn::kShiftRight, {-1, -1}, {63, 64}, DType::kUInt64), (Int64s{1, 0}));
  EXPECT_EQ(on_integers(Fn::kShiftLeft, {255, 1}, {1, 200}, DType::kUInt8), (Int64s{254, 0}));
}

TEST(Map, FloatsAtTheirEdges) {
  EXPECT_TRUE(holds(call(Fn::kRound, {floats({4}, {0.5, 1.5, 2.5, -2.5})}), {4}, {0, 2, 2, -2}));
  EXPECT_TRUE(holds(call(Fn::kSoftplus, {floats({3}, {1000, -1000, 0})}), {3}, {1000, 0, M_LN2}));
  EXPECT_TRUE(holds(call(Fn::kMax, {floats({2}, {NAN, -1}), floats({}, {0})}), {2}, {NAN, 0}));
  EXPECT_TRUE(holds(call(Fn::kMod, {floats({2}, {-1, 1}), floats({2}, {3, -3})}), {2}, {2, -2}));
}

TEST(Map, EachTermIsRoundedToItsType) {
  op::Map map;
  const uint8_t x = map.expr.input(0, DType::kFloat16);
  const uint8_t sum =
      map.expr.apply(Fn::kAdd, std::array{x, map.expr.constant(1, DType::kFloat16)});
  map.expr.finish(map.expr.apply(Fn::kSub, std::array{sum, x}));
  EXPECT_TRUE(holds(run(map, {floats({2}, {2048, 1024}, DType::kFloat16)}), {2}, {0, 1}));
}

TEST(Map, BroadcastsAcrossBlocks) {
  const Doubles y = to_doubles(call(Fn::kSub, {counting({3, 1, 5000}), counting({7, 1})}));
  Doubles expected;
  for (int i = 0; i < 3 * 7 * 5000; ++i) {
    const int from_first = i / 35000 * 5000 + i % 5000;
    expected.push_back(from_first - i / 5000 % 7);
  }
  EXPECT_TRUE(y == expected);
}

TEST(Quantize, RoundsShiftsAndSaturates) {
  const std::vector operands{floats({5}, {1, 3, -5, 1000, -1000}), floats({}, {2}),
                             floats({}, {10}, DType::kInt8)};
  EXPECT_EQ(to_integers(run(op::Quantize{}, operands)), (Int64s{10, 12, 8, 127, -128}));
  EXPECT_EQ(to_integers(run(op::Quantize{.min = -127, .ties_away = true}, operands)),
            (Int64s{11, 12, 7, 127, -127}));
  EXPECT_TRUE(
      holds(run(op::Dequantize{}, {floats({2, 2}, {0, 255, 1, 2}, DType::kUInt8),
                                   floats({2, 1}, {0.5, 2}), floats({}, {128}, DType::kUInt8)}),
            {2, 2}, {-64, 63.5, -254, -252}));
}

TEST(MatMul, BatchesVectorsAndBias) {
  EXPECT_TRUE(
      holds(run(op::MatMul{}, {counting({2, 1, 2}), counting({2, 2}), floats({2}, {10, 20})}),
            {2, 1, 2}, {12, 23, 16, 31}));
  EXPECT_TRUE(holds(run(op::MatMul{}, {counting({2}), counting({2, 2, 1})}), {2, 1}, {1, 3}));
  EXPECT_TRUE(holds(run(op::MatMul{}, {counting({3}), counting({3})}), {}, {5}));
  EXPECT_TRUE(holds(run(op::MatMul{}, {counting({1, 0}), counting({0, 2})}), {1, 2}, {0, 0}));
}

TEST(Reduce, AnyAxes) {
  const Tensor x = counting({2, 2, 2});
  EXPECT_TRUE(holds(run(op::Reduce{Kind::kSum}, {x, list({0, -1})}), {1, 2, 1}, {10, 18}));
  EXPECT_TRUE(holds(run(op::Reduce{Kind::kMean, false}, {x}), {}, {3.5}));
  EXPECT_TRUE(
      holds(run(op::Reduce{Kind::kProduct, false}, {x, list({1})}), {2, 2}, {0, 3, 24, 35}));
  EXPECT_TRUE(holds(run(op::Reduce{Kind::kMax}, {floats({3}, {1, NAN, 2})}), {1}, {NAN}));
}

TEST(Reduce, NothingGivesTheIdentity) {
  EXPECT_TRUE(holds(run(op::Reduce{Kind::kMax}, {counting({0})}), {1}, {-HUGE_VAL}));
  EXPECT_TRUE(holds(run(op::Reduce{Kind::kMax}, {list({}, DType::kInt8)}), {1}, {-128}));
  EXPECT_TRUE(holds(run(op::Reduce{Kind::kMin}, {list({}, DType::kUInt16)}), {1}, {65535}));
  EXPECT_TRUE(holds(run(op::Reduce{Kind::kProduct}, {counting({0})}), {1}, {1}));
  EXPECT_NE(refusal(op::Reduce{Kind::kArgMax}, {counting({0}), list({0})}), "");
}

TEST(Ranking, TiesGoByPosition) {
  const Tensor x = floats({4, 1}, {3, 1, 3, 1});
  EXPECT_TRUE(holds(run(op::Reduce{Kind::kArgMax, false}, {x, list({0})}), {1}, {0}));
  EXPECT_TRUE(holds(run(op::Reduce{Kind::kArgMin, false, true}, {x, list({0})}), {1}, {3}));
  const std::vector top = run_all(op::TopK{0, false}, {x, list({3})});
  EXPECT_TRUE(holds(top[0], {3, 1}, {1, 1, 3}));
  EXPECT_TRUE(holds(top[1], {3, 1}, {1, 3, 0}));
}

TEST(Scan, EveryDirection) {
  const std::vector operands{floats({3, 1}, {2, 3, 4}), list({0})};
  EXPECT_TRUE(holds(run(op::Cumulative{}, operands), {3, 1}, {2, 5, 9}));
  EXPECT_TRUE(holds(run(op::Cumulative{true, true, true}, operands), {3, 1}, {12, 4, 1}));
}

TEST(Softmax, LargeLogitsOnAnInnerAxis) {
  const Tensor x = floats({2, 2}, {1e4, 0, 1e4, std::log(3)});
  EXPECT_TRUE(holds(run(op::Softmax{0}, {x}), {2, 2}, {0.5, 0.25, 0.5, 0.75}));
  EXPECT_TRUE(holds(run(op::Softmax{1, true}, {floats({1, 2}, {0, 1e4})}), {1, 2}, {-1e4, 0}));
}

TEST(Norm, CentersOrNot) {
  EXPECT_TRUE(holds(run(op::Norm{.epsilon = 0}, {floats({2, 2}, {1, 3, 300, -300}),
                                                 floats({2}, {2, 3}), floats({2, 1}, {0, 10})}),
                    {2, 2}, {-2, 3, 12, 7}));
  EXPECT_TRUE(
      holds(run(op::Norm{.epsilon = 0, .center = false}, {floats({2}, {1, 7})}), {2}, {0.2, 1.4}));
}

Expr identity() {
  Expr expr;
  expr.input(0, DType::kFloat32);
  return expr;
}

TEST(Rnn, ReversesEachSequenceFromItsOwnEnd) {
  const op::Rnn rnn{.cell = op::Rnn::Cell::kSimple,
                    .direction = op::Rnn::Direction::kBoth,
                    .activations = {identity(), identity()}};
  const std::vector y = run_all(rnn, {floats({3, 1, 1}, {1, 2, 9}),
                                      floats({2, 1, 1}, {1, 1}),
                                      floats({2, 1, 1}, {10, 10}),
                                      {},
                                      list({2}, DType::kInt32)});
  EXPECT_TRUE(holds(y[0], {3, 2, 1, 1}, {1, 21, 12, 2, 0, 0}));
  EXPECT_TRUE(holds(y[1], {2, 1, 1}, {12, 21}));
}

TEST(Rnn, LstmGatesAndPeepholes) {
  const Tensor one = floats({1, 1, 1}, {1});
  // i = 2+1, f = 5+100, c = 105*1 + 3*7, o = 3 + 10*126
  const std::vector y = run_all(op::Rnn{.activations = {identity(), identity(), identity()}},
                                {one,
                                 floats({1, 4, 1}, {2, 3, 5, 7}),
                                 floats({1, 4, 1}, {0, 0, 0, 0}),
                                 {},
                                 {},
                                 {},
                                 one,
                                 floats({1, 3}, {1, 10, 100})});
  EXPECT_TRUE(holds(y[2], {1, 1, 1}, {126}));
  EXPECT_TRUE(holds(y[1], {1, 1, 1}, {1263 * 126}));
}

TEST(Rnn, GruResetsBeforeOrAfterTheProduct) {
  const Tensor one = floats({1, 1, 1}, {1});
  const std::vector<Tensor> operands{one,
                                     floats({1, 3, 1}, {0.25, 2, 1}),
                                     floats({1, 3, 1}, {0, 0, 3}),
                                     floats({1, 6}, {0, 0, 0, 0, 0, 5}),
                                     {},
                                     one};
  op::Rnn gru{.cell = op::Rnn::Cell::kGru, .activations = {identity(), identity()}};
  EXPECT_TRUE(holds(run_all(gru, operands)[1], {1, 1, 1}, {0.75 * (1 + 3 * 2 + 5) + 0.25}));
  gru.linear_before_reset = true;
  EXPECT_TRUE(holds(run_all(gru, operands)[1], {1, 1, 1}, {0.75 * (1 + 2 * (3 + 5)) + 0.25}));
}

}  // namespace
}  // namespace skiff::test
