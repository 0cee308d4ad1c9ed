#include "decoder/split_step.h"

#include "base/format.h"
#include "builder/builder.h"
#include "passes/decoder/probe.h"

namespace skiff::decoding {
namespace {

/// Where a value is computed. A node goes to the last of these that any of its operands has.
enum class Side : uint8_t { kEither, kHost, kDevice };

Side side_of(Role role) {
  const bool is_data = role == Role::kTokens || role == Role::kEncoded || role == Role::kCache ||
                       role == Role::kCrossCache;
  return is_data ? Side::kDevice : Side::kHost;
}

std::vector<Side> sides_of(const Graph& graph, std::span<const Role> roles) {
  std::vector<Side> sides(graph.values.size());
  for (size_t i = 0; i < roles.size(); ++i) sides[graph.inputs[i]] = side_of(roles[i]);
  for (const Node& node : graph.nodes) {
    Side side = Side::kEither;
    for (const ValueId id : node.inputs) {
      if (id != kNone) side = std::max(side, sides[id]);
    }
    if (node.is<op::ShapeOf>() && side == Side::kDevice) side = Side::kEither;
    for (const ValueId id : node.outputs) sides[id] = side;
  }
  return sides;
}

/// The step with the sizes of the device's values as constants, so that the host needs none of
/// them.
Graph with_sizes_folded(const Graph& step, std::span<const Role> roles,
                        std::span<const Tensor> inputs) {
  Builder b;
  Vars arguments;
  std::vector<Value> probed;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Type type = Type::of(inputs[i]);
    arguments.push_back(b.input(roles[i] == Role::kMask ? step.type(step.inputs[i]) : type));
    probed.push_back({type, side_of(roles[i]) == Side::kHost ? inputs[i] : Tensor()});
  }
  const Probe found = probe(step, probed);
  const std::vector<Side> sides = sides_of(step, roles);
  const auto fold = [&](const Node& node, const Vars& /*in*/) -> std::optional<Vars> {
    if (!node.is<op::ShapeOf>() || sides[node.inputs[0]] != Side::kDevice) return std::nullopt;
    const Tensor& sizes = found[node.output()].constant;
    return sizes ? std::optional(Vars{b.constant(sizes)}) : std::nullopt;
  };
  return b.finish({b.replay(step, arguments, fold)[0]});
}

/// For each value, how often attention over an updated cache has it as its mask.
std::vector<int> uses_as_mask(const Graph& graph, const Uses& uses) {
  std::vector<int> counts(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (!node.is<op::Attention>() || !node.has(op::Attention::kBias)) continue;
    const int keys = uses.producer[node.inputs[op::Attention::kKeys]];
    if (keys >= 0 && graph.nodes[keys].is<op::UpdateCache>()) {
      ++counts[node.inputs[op::Attention::kBias]];
    }
  }
  return counts;
}

}  // namespace

std::string why_not_split(const Graph& step, std::span<const Role> roles) {
  const std::vector<Side> sides = sides_of(step, roles);
  for (const Node& node : step.nodes) {
    if (info(node.op).kind == OpInfo::kDynamic) return describe(node) + " cannot be planned";
    if (node.eager && sides[node.output()] == Side::kDevice && !node.is<op::Attention>() &&
        !node.is<op::UpdateCache>()) {
      return skiff::format("the size of {} follows the context", describe(node));
    }
  }
  return {};
}

SplitStep split_step(const Graph& step, std::span<const Role> roles,
                     std::span<const Tensor> inputs) {
  SplitStep split{.host = with_sizes_folded(step, roles, inputs)};
  const std::vector<Side> sides = sides_of(split.host, roles);
  const auto keep_all_but = [&](Side other, Graph& graph) {
    std::erase_if(graph.nodes, [&](const Node& node) { return sides[node.output()] == other; });
    remove_dead_code(graph);
  };
  Graph& device = split.device = split.host;
  keep_all_but(Side::kHost, device);

  const Uses uses(device);
  const std::vector<int> as_mask = uses_as_mask(device, uses);
  device.inputs.clear();
  for (ValueId id = 0; id < std::ssize(sides); ++id) {
    if (uses.count[id] == 0 || uses.producer[id] >= 0 || device.is_constant(id)) continue;
    device.inputs.push_back(id);
    split.is_mask.push_back(as_mask[id] == uses.count[id]);
  }
  split.host.outputs = device.inputs;
  keep_all_but(Side::kDevice, split.host);
  return split;
}

}  // namespace skiff::decoding
