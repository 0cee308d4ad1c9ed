#include "runtime/partition.h"

#include "base/error.h"
#include "ir/graph_splitter.h"

namespace skiff {
namespace {

/// Whether the node only handles a few integers, as the arithmetic on a shape does.
bool is_shape_arithmetic(const Graph& graph, const Node& node) {
  const auto is_small = [&](ValueId id) {
    return id == kNone || (!is_float(graph.dtype(id)) &&
                           graph.shape(id).elements() <= int64_t{2} * Shape::kMaxRank);
  };
  return std::all_of(node.inputs.begin(), node.inputs.end(), is_small) &&
         std::all_of(node.outputs.begin(), node.outputs.end(), is_small);
}

bool has_only_constants(const Graph& graph, const Node& node) {
  return std::all_of(node.inputs.begin(), node.inputs.end(),
                     [&](ValueId id) { return id == kNone || graph.is_constant(id); });
}

bool has_narrow_type(const Graph& graph, const Node& node) {
  const auto is_so = [&](ValueId id) { return id != kNone && is_narrow(graph.dtype(id)); };
  return std::any_of(node.inputs.begin(), node.inputs.end(), is_so) || is_so(node.output());
}

/// The first device from `first` on that takes the node, and its time there.
std::pair<DeviceChoice, double> place(const Graph& graph, const Node& node,
                                      std::span<const Device> devices, size_t first) {
  if (has_only_constants(graph, node))
    return {{devices.size() - 1, "a constant too large to keep"}, 0};
  if (has_narrow_type(graph, node)) return {{devices.size() - 1, "it has a narrow type"}, 0};
  for (DeviceChoice placement{first};; ++placement.device) {
    Support support = devices[placement.device].backend->supports(graph, node);
    if (support) return {std::move(placement), support.seconds};
    if (placement.reason.empty()) placement.reason = std::move(support.refusal);
  }
}

/// Puts each node in the earliest region on its device that can have its operands by then.
std::vector<DeviceRegion> group(const Graph& graph, const std::vector<DeviceChoice>& placements) {
  std::vector<int> made_in(graph.values.size(), 0);
  std::vector<DeviceRegion> regions;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    int own = 0;
    for (const ValueId id : node.inputs) {
      if (id != kNone) own = std::max(own, made_in[id]);
    }
    while (own < std::ssize(regions) && regions[own].device != placements[index].device) ++own;
    if (own == std::ssize(regions)) regions.push_back({placements[index].device, {}});
    regions[own].nodes.push_back(index);
    for (const ValueId id : node.outputs) made_in[id] = own;
  }
  return regions;
}

/// Returns whether any island moved. The region with the most work stays, as the user asked.
bool return_islands(const Graph& graph, std::span<const Device> devices,
                    const std::vector<double>& seconds, Partition& result) {
  struct Island {
    const DeviceRegion* region;
    double on_device = 0;
    double on_host = 0;
  };
  std::vector<Island> islands;
  Graph copy = graph;
  GraphSplitter splitter(copy);
  for (const DeviceRegion& region : result.regions) {
    if (region.device != 0) continue;
    Island& island = islands.emplace_back(Island{&region});
    for (const int node : region.nodes) {
      island.on_device += seconds[node];
      island.on_host += place(graph, graph.nodes[node], devices, 1).second;
    }
    const Subgraph part = splitter.take(region.nodes);
    for (const auto* edge : {&part.inputs, &part.outputs}) {
      for (const ValueId id : *edge) {
        island.on_device += devices[0].backend->transfer_seconds(graph.type(id).bytes());
      }
    }
  }
  const auto largest = std::max_element(islands.begin(), islands.end(),
                                        [](auto& a, auto& b) { return a.on_host < b.on_host; });
  bool moved = false;
  for (auto island = islands.begin(); island != islands.end(); ++island) {
    if (island == largest || island->on_device <= island->on_host) continue;
    for (const int node : island->region->nodes) {
      result.placements[node] = {place(graph, graph.nodes[node], devices, 1).first.device,
                                 "its transfers would cost more than the device saves"};
    }
    moved = true;
  }
  return moved;
}

}  // namespace

void refuse_fallback(const Backend& device, std::span<const std::string> nodes) {
  unsupported("strict is set, and {} cannot run {}", device.device(), join(nodes, "; "));
}

Partition partition(const Graph& graph, std::span<const Device> devices, const Options& options) {
  const bool accelerated = !devices[0].is_host;
  Partition result;
  result.placements.reserve(graph.nodes.size());
  std::vector<double> seconds;
  std::vector<std::string> refused;
  for (const Node& node : graph.nodes) {
    auto [placement, time] = place(graph, node, devices, 0);
    if (options.strict && accelerated && placement.device != 0 &&
        !is_shape_arithmetic(graph, node) && !has_only_constants(graph, node)) {
      refused.push_back(skiff::format("{} ({})", describe(node), placement.reason));
    }
    result.placements.push_back(std::move(placement));
    seconds.push_back(time);
  }
  if (!refused.empty()) refuse_fallback(*devices[0].backend, refused);

  result.regions = group(graph, result.placements);
  // A caller with a queue may pass tensors that only the device can reach.
  const bool may_return = accelerated && !options.strict && options.opencl.queue == nullptr;
  if (may_return && result.regions.size() > 1 && return_islands(graph, devices, seconds, result)) {
    result.regions = group(graph, result.placements);
  }
  return result;
}

}  // namespace skiff
