#include "tools/quantize/frozen_noise.h"

#include <algorithm>
#include <map>

#include "base/file.h"
#include "base/hash.h"
#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "ir/nested.h"
#include "reference/evaluate.h"

namespace skiff::tools::quantizer {
namespace {

/// A prime, so that the period falls in with no tensor's rows.
constexpr int64_t kNoiseTableSize = 65521;
/// How far into the table each trip of a loop moves on.
constexpr int64_t kNoiseOfATrip = 40503;

class NoiseFreezer {
 public:
  /// `start` is where the graph's draws begin in their tables.
  Vars replay(const Graph& graph, const Vars& inputs, Var start) {
    return start.builder().replay(graph, inputs,
                                  [&](const Node& node, const Vars& in) -> std::optional<Vars> {
                                    if (node.is<op::Random>())
                                      return Vars{looked_up(node, in[0], start)};
                                    if (const auto* loop = node.as<op::Loop>())
                                      return repeat(*loop, in, start);
                                    return std::nullopt;
                                  });
  }

 private:
  Var looked_up(const Node& node, Var shape, Var start) {
    const auto key = static_cast<int64_t>(hash_bytes(as_bytes(node.name), draws_[node.name]++));
    const std::array operands{Tensor::copy_of({1}, std::array{kNoiseTableSize}),
                              Tensor::copy_of({}, std::array{key})};
    const Var table = shape.builder().constant(reference::evaluate(node.op, operands)[0]);
    const Var positions = iota(reduce(op::Reduce::Kind::kProduct, shape, {0}, false)) + start;
    return reshape(take(table, apply(Fn::kMod, positions, kNoiseTableSize), 0), shape);
  }

  Vars repeat(const op::Loop& loop, const Vars& in, Var start) {
    const auto first_read = in.begin() + 2 + static_cast<ptrdiff_t>(loop.carried);
    return start.builder().loop(in[0], in[1], {in.begin() + 2, first_read}, [&](Vars arguments) {
      arguments.insert(arguments.end(), first_read, in.end());
      return replay(*loop.body, arguments, start * 3 + arguments[0] * kNoiseOfATrip);
    });
  }

  std::map<std::string, uint64_t> draws_;  ///< by the node's name
};

}  // namespace

void freeze_noise(Graph& graph) {
  bool draws = false;
  for_each_graph(graph, [&](const Graph& part) {
    draws = draws || std::ranges::any_of(part.nodes, &Node::is<op::Random>);
  });
  if (!draws) return;
  Builder builder;
  Vars inputs;
  for (const ValueId id : graph.inputs) inputs.push_back(builder.input(graph.type(id)));
  graph = builder.finish(NoiseFreezer().replay(graph, inputs, builder.scalar(0, DType::kInt64)));
}

}  // namespace skiff::tools::quantizer
