#include "passes/fusion/composites.h"

#include <algorithm>

#include "base/components.h"
#include "passes/fusion/pattern.h"

namespace skiff::fusion {
namespace {

bool multiplies_floats(const Graph& graph, const Node& product) {
  return graph.dtype(product.inputs[0]) == DType::kFloat32;
}

bool is_plain_product(const Graph& graph, const Node& product) {
  return multiplies_floats(graph, product) && !product.has(op::kBiasSlot);
}

/// softmax(Q K) V. The scale and the mask are the epilogue of Q K, and V adds no batches.
Pattern attention() {
  const Pattern scores = node<op::MatMul>(any(), any()).where(is_plain_product);
  const Pattern shares = node<op::Softmax>(scores);
  const Pattern mixed = node<op::MatMul>(shares, any()).where(is_plain_product);
  return mixed.where([=](const Matcher& match) {
    const auto [axis, log] = *match.node(shares).as<op::Softmax>();
    const Shape& from = match.graph.shape(match[scores]);
    const Shape& to = match.graph.shape(match[mixed]);
    return !log && axis == from.rank() - 1 &&
           from.slice(0, from.rank() - 2) == to.slice(0, to.rank() - 2);
  });
}

/// The same with a mask that is no epilogue, as it is boolean or the scores are reshaped for it.
/// Grouped heads are reshaped too. The rows of the scores stay as they are throughout.
Pattern masked_attention() {
  const auto regrouped = [](const Pattern& x) {
    return node<op::Reshape>(x).where([](const Graph& graph, const Node& reshape) {
      const Shape& to = graph.shape(reshape.output());
      const Shape& from = graph.shape(reshape.inputs[0]);
      return to.rank() > 0 && from.rank() > 0 && to.back() == from.back();
    }) | x;
  };
  const Pattern scores = node<op::MatMul>(any(), any()).where(is_plain_product);
  const Pattern bare = regrouped(scores);
  const Pattern masked = node<op::Map>(bare) | node<op::Map>(any(), bare) |
                         node<op::Map>(any(), any(), bare) |
                         node<op::Map>(any(), any(), any(), bare);
  const Pattern shares = node<op::Softmax>(regrouped(masked) | bare);
  const Pattern mixed = node<op::MatMul>(regrouped(shares), any()).where(is_plain_product);
  return mixed.where([=](const Matcher& match) {
    const auto shape = [&](const Pattern& value) { return match.graph.shape(match[value]); };
    const auto [axis, log] = *match.node(shares).as<op::Softmax>();
    const Shape from = shape(scores);
    const Shape to = shape(mixed);
    return !log && axis == shape(shares).rank() - 1 &&
           (!match.has(masked) || shape(masked) == shape(bare)) &&
           from.slice(0, from.rank() - 1) == to.slice(0, to.rank() - 1) &&
           from == match.graph.shape(match.node(mixed).inputs[0]);
  });
}

/// A 1x1 Conv of one pixel, with one group and constant weights.
bool is_dense_layer(const Graph& graph, const Node& layer) {
  const Shape& input = graph.shape(layer.inputs[0]);
  if (input.rank() != 4 || input[2] * input[3] != 1) return false;
  const op::Conv& conv = *layer.as<op::Conv>();
  const Window& window = conv.window;
  return conv.groups == 1 && window.kernel == Shape{1, 1} && window.strides == Shape{1, 1} &&
         window.pads_begin == Shape{0, 0} && window.pads_end == Shape{0, 0} &&
         multiplies_floats(graph, layer) && graph.is_constant(layer.inputs[1]) &&
         (!layer.has(op::kBiasSlot) || graph.is_constant(layer.inputs[op::kBiasSlot]));
}

/// dense(dense(pool(x))), with the activations as epilogues: the gate of a squeeze-excite block.
/// The pooling is a part unless it is shared or reshaped. The scaling of x is not: it is a Map, and
/// fuses with what follows.
Pattern squeeze_excite() {
  const auto dense = [](const Pattern& x) { return node<op::Conv>(x).where(is_dense_layer); };
  return dense(dense(node<op::Reduce>() | any()));
}

/// ShuffleNet joins two images [N,C,H,W] and deals their channels out in turn.
Pattern channel_shuffle() {
  const Pattern first = any();
  const Pattern second = any();
  const Pattern joined = node<op::Concat>(first, second);
  const Pattern halves = node<op::Reshape>(joined);
  const Pattern dealt = node<op::Transpose>(halves);
  const Pattern shuffled = node<op::Reshape>(dealt);
  return shuffled.where([=](const Matcher& match) {
    const auto shape = [&](const Pattern& value) { return match.graph.shape(match[value]); };
    const Shape half = shape(first);
    return half.rank() == 4 && shape(second) == half && match.node(joined).inputs.size() == 2 &&
           match.node(joined).as<op::Concat>()->axis == 1 &&
           shape(halves) == Shape{half[0], 2, half[1], half[2], half[3]} &&
           match.node(dealt).as<op::Transpose>()->permutation == Shape{0, 2, 1, 3, 4} &&
           shape(shuffled) == shape(joined);
  });
}

struct Fusion {
  std::string_view name;  ///< by which back ends know it
  Pattern (*pattern)();
  std::string_view component;  ///< if only that has a kernel for it
};

/// Of two that end at the same node, the earlier is offered first.
constexpr Fusion kAllFusions[] = {
    {"Attention", attention},
    {"MaskedAttention", masked_attention, "opencl"},
    {"SqueezeExcite", squeeze_excite},
    {"ChannelShuffle", channel_shuffle},
};
constexpr auto kFusions = rows_where<kAllFusions, [](const Fusion& row) {
  return row.component.empty() || has_component(row.component);
}>();

/// Whether each node but the last has no reader besides the one that the pattern names. A kernel
/// never stores those values, so no other node, nor an epilogue within the match, may want them.
bool is_closed(const Matcher& match) {
  const std::vector<int> parts = match.nodes();
  assert(!parts.empty());
  return std::all_of(parts.begin(), parts.end() - 1, [&](int part) {
    int reads = 0;
    for (const ValueId id : match.graph.nodes[part].outputs) reads += match.uses.count[id];
    return reads == 1;
  });
}

Node composite_of(std::string_view name, const Matcher& match) {
  const std::vector<int> indices = match.nodes();
  const auto parts = std::make_shared<std::vector<Node>>();
  parts->reserve(indices.size());
  std::vector<ValueId> operands;
  for (const int index : indices) {
    for (const ValueId id : parts->emplace_back(match.graph.nodes[index]).inputs) {
      if (id != kNone &&
          !std::binary_search(indices.begin(), indices.end(), match.uses.producer[id])) {
        operands.push_back(id);
      }
    }
  }
  return {op::Composite{name, parts}, std::move(operands), parts->back().outputs,
          parts->back().name};
}

}  // namespace

void find_composites(Graph& graph, const std::function<bool(const Node&)>& takes_whole) {
  std::vector<Pattern> patterns;
  for (const Fusion& fusion : kFusions) patterns.push_back(fusion.pattern().where(is_closed));
  Matcher match(graph);
  bool changed = false;
  for (Node& last : graph.nodes) {
    for (size_t i = 0; i < patterns.size(); ++i) {
      if (!match(patterns[i], last)) continue;
      Node composite = composite_of(kFusions[i].name, match);
      if (!takes_whole(composite)) continue;
      for (const int part : match.nodes()) graph.nodes[part].outputs.clear();
      last = std::move(composite);
      changed = true;
      break;
    }
  }
  if (changed) std::erase_if(graph.nodes, [](const Node& part) { return part.outputs.empty(); });
}

}  // namespace skiff::fusion
