// A squeeze-excite block is a mean, two dense layers and a scaling of the channels. The dense
// layers share one launch, and the layer behind the block does the scaling as it reads.
#include "base/math.h"
#include "gpu/kernel_table.h"
#include "gpu/ops/convolution.h"

namespace skiff::gpu {
namespace {

/// Every work-group reads the whole first layer, so it must be small.
constexpr int64_t kMaxSqueezeWeights = 64 * 1024;
constexpr int64_t kMaxHiddenChannels = 256;

Packing dense_packing(const GpuLowering& lowering, const Node& node) {
  const Tensor& weights = lowering.graph.constant(node.inputs[1]);
  return choose_packing(lowering, node, weights, Storage{});
}

void lower_excite(GpuLowering& lowering, const Node& squeeze, const Node& expand) {
  const GpuTarget& target = lowering.target;
  const Packing packing = dense_packing(lowering, squeeze);
  const GemmWeights first = filter_of(lowering.graph, squeeze);
  const GemmWeights second = filter_of(lowering.graph, expand);
  Storage* first_weights = lowering.constant(pack_filter(target, first, packing));
  Storage* second_weights = lowering.constant(pack_filter(target, second, packing));
  const Accessor input = see_image(lowering.view(squeeze.inputs[0]));
  const Accessor output = see_image(lowering.place(expand.output(), {kChannelAxis}));
  const BoundExpr activation = function_of(lowering, squeeze, see_image);
  const BoundExpr epilogue = function_of(lowering, expand, see_image);

  const auto launch = [=, &target](const Variant& variant) {
    const int64_t hidden = slices_of(first.outputs.size);
    const int64_t parts =
        std::clamp<int64_t>(variant.lanes / hidden, 1, slices_of(first.inputs.size));
    KernelSource source(target, variant, {"packed_weights", "excite"});
    source.constant("HALF_WEIGHTS", packing == Packing::kHalf);
    source.size("IN_CHANNELS", first.inputs.size);
    source.size("IN_SLICES", slices_of(first.inputs.size));
    source.size("HIDDEN_CHANNELS", first.outputs.size);
    source.size("HIDDEN_SLICES", hidden);
    source.size("OUT_SLICES", slices_of(second.outputs.size));
    source.size("PARTS", parts);
    source.size("SQUEEZE_START", first.start());
    source.size("EXPAND_START", second.start());
    source.reads("input", input);
    source.points_to("squeeze", first_weights);
    source.points_to("expand", second_weights);
    source.epilogue("activation", activation);
    source.epilogue("epilogue", epilogue);
    source.writes(output);
    source.shares((parts + 1) * hidden * 16);
    return source.over_groups(
        {ceil_div(slices_of(second.outputs.size), variant.lanes), input.n[0].size, 1});
  };
  const auto largest_first = [&target](int64_t limit) {
    std::vector<Candidate> candidates = group_sizes(target.device, limit);
    for (Candidate& candidate : candidates) candidate.seconds = 1e-6 / candidate.variant.lanes;
    sort_by_seconds(candidates);
    return candidates;
  };
  lowering.add(expand, {.kernel = "excite", .candidates = largest_first, .launch = launch},
               {&squeeze});
}

}  // namespace

bool takes_squeeze_excite(const GpuTarget& target, const Graph& graph, const Node& composite) {
  const Shape& weights = graph.shape(parts_of(composite).last(2)[0].inputs[1]);
  // The hidden layer and its partial sums then take half of the local memory at most.
  const int64_t most_hidden = std::min(kMaxHiddenChannels, target.device.local_bytes / 16);
  return !target.family().few_programs && weights[0] <= most_hidden &&
         weights.elements() <= kMaxSqueezeWeights;
}

void lower_squeeze_excite(GpuLowering& lowering, const Node& composite) {
  const std::span parts = parts_of(composite);
  const Node& squeeze = parts[parts.size() - 2];
  const Node& expand = parts.back();
  // Either layer may have been moved to fp32 by itself, even since the last run.
  const Packing packing = dense_packing(lowering, squeeze);
  const bool alike = lowering.in_half(squeeze) == lowering.in_half(expand) &&
                     packing == dense_packing(lowering, expand) &&
                     (packing == Packing::kHalf || !lowering.in_half(squeeze));
  for (const Node& part : parts.first(parts.size() - (alike ? 2 : 0))) lower_node(lowering, part);
  if (alike) lower_excite(lowering, squeeze, expand);
}

bool fuses_as_gate(const GpuLowering& lowering, const Node& map) {
  const Graph& graph = lowering.graph;
  const std::vector<Term>& terms = map.as<op::Map>()->expr.terms;
  if (map.inputs.size() != 2 || terms.size() != 3 || terms[2].fn != Fn::kMul ||
      pointwise_reader(lowering, map) == nullptr) {
    return false;
  }
  const Shape& shape = graph.shape(map.output());
  const Shape scales{shape[0], shape[1], 1, 1};
  const Shape& first = graph.shape(map.inputs[0]);
  const Shape& second = graph.shape(map.inputs[1]);
  return (first == shape && second == scales) || (first == scales && second == shape);
}

}  // namespace skiff::gpu
