// The matcher, and the composites: the graph that must come out, and graphs that must not match.
#include "core/support.h"
#include "ir/cost.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "passes/fusion/composites.h"
#include "passes/fusion/pattern.h"
#include "passes/specialize.h"
#include "reference/evaluate.h"

namespace skiff {
namespace {

Graph specialized(const Shape& input, const std::function<Vars(Var)>& build) {
  Builder b;
  return specialize(b.finish(build(b.input(floats(input)))), std::array{Value{floats(input)}});
}

int64_t total_macs(const Graph& graph) {
  int64_t macs = 0;
  for (const Node& node : graph.nodes) macs += count_macs(graph, node);
  return macs;
}

/// The nodes as text once every composite is taken, or nothing if none was found.
std::string fused(const Shape& input, const std::function<Vars(Var)>& build) {
  const Graph before = specialized(input, build);
  Graph graph = before;
  fusion::find_composites(graph, [](const Node&) { return false; });
  EXPECT_EQ(to_string(graph), to_string(before));
  fusion::find_composites(graph, [](const Node&) { return true; });
  verify(graph);
  EXPECT_EQ(total_macs(graph), total_macs(before));
  const std::vector<Tensor> expected = reference::evaluate(before, std::array{noise(input)});
  const std::vector<Tensor> found = reference::evaluate(graph, std::array{noise(input)});
  for (size_t i = 0; i < found.size(); ++i) expect_close(found[i], expected[i]);

  const std::string text = to_string(graph);
  const size_t first = text.find('\n') + 1;
  return text == to_string(before) ? "" : text.substr(first, text.find("output") - first);
}

Var times(Var a, Var b) { return a.builder().add(op::MatMul{}, {a, b}); }
Var shares_of(Var x, op::Softmax how = {}) { return x.builder().add(how, {x}); }
Var pooled(Var x) { return reduce(op::Reduce::Kind::kMean, x, {2, 3}, true); }

Var dense_layer(Var x, int64_t outputs) {
  Builder& b = x.builder();
  return b.add(op::Conv{Window::of({1, 1})}, {x, b.constant(noise({outputs, x.size(1), 1, 1}))});
}

TEST(Matcher, APatternThatIsUsedTwiceMatchesOneValue) {
  const fusion::Pattern x = fusion::any();
  const fusion::Pattern slope = fusion::number();
  const fusion::Pattern swish = x * fusion::map(Fn::kSigmoid, slope * x);
  const Graph graph = specialized({4}, [](Var in) -> Vars {
    const Var other = shares_of(in);
    return {apply(Fn::kSigmoid, in * 2) * in, apply(Fn::kSigmoid, other * 2) * in};
  });
  fusion::Matcher match(graph);
  ASSERT_TRUE(match(swish, graph.nodes[match.uses.producer[graph.outputs[0]]]));
  EXPECT_EQ(match[x], graph.inputs[0]);
  EXPECT_EQ(match.number(slope), 2);
  EXPECT_EQ(match.nodes().size(), 1U);
  EXPECT_FALSE(match(swish, graph.nodes[match.uses.producer[graph.outputs[1]]]));
}

TEST(Composites, AttentionHoldsItsScale) {
  EXPECT_EQ(fused({2, 3, 3}, [](Var x) -> Vars { return {times(shares_of(times(x, x) / 4), x)}; }),
            "Attention {\n"
            "  %1 float32[2,3,3] = MatMul(%0, %0) then div($0, 4)\n"
            "  %2 float32[2,3,3] = Softmax(%1) axis=2\n"
            "  %3 float32[2,3,3] = MatMul(%2, %0)\n"
            "}\n");
}

TEST(Composites, NearlyAttentionIsLeftAlone) {
  const std::function<Vars(Var)> misses[] = {
      [](Var x) -> Vars { return {times(shares_of(times(x, x), {1}), x)}; },
      [](Var x) -> Vars {
        return {times(shares_of(times(x, x), {-1, true}), x)};
      },
      [](Var x) -> Vars { return {times(x, shares_of(times(x, x)))}; },
      [](Var x) -> Vars {
        return {times(shares_of(times(x, x)), expand(x, {5, 2, 3, 3}))};
      },
      [](Var x) -> Vars {
        const Var shares = shares_of(times(x, x));
        return {times(shares, x), shares};
      },
      [](Var x) -> Vars {
        const Var shares = shares_of(times(x, x));
        return {times(shares, shares)};
      },
      [](Var x) -> Vars {
        const Var scores = times(x, x);
        return {times(shares_of(scores), x) + scores};
      },
  };
  for (const auto& miss : misses) EXPECT_EQ(fused({2, 3, 3}, miss), "") << &miss - misses;
}

TEST(Composites, SqueezeExciteIsTheGate) {
  EXPECT_EQ(fused({1, 4, 3, 3},
                  [](Var x) -> Vars {
                    const Var hidden = maximum(dense_layer(pooled(x), 2), 0);
                    return {x * apply(Fn::kSigmoid, dense_layer(hidden, 4))};
                  }),
            "SqueezeExcite {\n"
            "  %1 float32[1,4,1,1] = Reduce(%0, {2,3}) mean\n"
            "  %2 float32[1,2,1,1] = Conv(%1, const[2,4,1,1]) then max($0, 0)\n"
            "  %3 float32[1,4,1,1] = Conv(%2, const[4,2,1,1]) then sigmoid($0)\n"
            "}\n"
            "%4 float32[1,4,3,3] = Map(%0, %3) mul($0, $1)\n");
}

TEST(Composites, AMeanThatIsReadAgainStaysOutside) {
  EXPECT_EQ(fused({1, 4, 3, 3},
                  [](Var x) -> Vars {
                    const Var mean = pooled(x);
                    return {dense_layer(dense_layer(mean, 2), 4) + mean};
                  }),
            "%1 float32[1,4,1,1] = Reduce(%0, {2,3}) mean\n"
            "SqueezeExcite {\n"
            "  %2 float32[1,2,1,1] = Conv(%1, const[2,4,1,1])\n"
            "  %3 float32[1,4,1,1] = Conv(%2, const[4,2,1,1], _, %1) then add($0, $1)\n"
            "}\n");
}

TEST(Composites, LayersOfAnImageAreNoSqueezeExcite) {
  EXPECT_EQ(fused({1, 4, 3, 3}, [](Var x) -> Vars { return {dense_layer(dense_layer(x, 2), 4)}; }),
            "");
}

TEST(Composites, OnlyTwoHalvesMakeAChannelShuffle) {
  const auto shuffled = [](int64_t groups) {
    return fused({1, 3, 2, 2}, [&](Var x) -> Vars {
      const Var parts = reshape(concat({x, -x}, 1), {1, groups, 6 / groups, 2, 2});
      return {reshape(transpose(parts, {0, 2, 1, 3, 4}), {1, 6, 2, 2})};
    });
  };
  EXPECT_EQ(shuffled(2),
            "%1 float32[1,3,2,2] = Map(%0) neg($0)\n"
            "ChannelShuffle {\n"
            "  %2 float32[1,6,2,2] = Concat(%0, %1) axis=1\n"
            "  %3 float32[1,2,3,2,2] = Reshape(%2, {1,2,3,2,2})\n"
            "  %4 float32[1,3,2,2,2] = Transpose(%3) [0,2,1,3,4]\n"
            "  %5 float32[1,6,2,2] = Reshape(%4, {1,6,2,2})\n"
            "}\n");
  EXPECT_EQ(shuffled(3), "");
}

}  // namespace
}  // namespace skiff
