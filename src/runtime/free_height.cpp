#include "skiff/free_height.h"

#include "builder/shaping.h"
#include "runtime/model_state.h"

namespace skiff {
namespace {

constexpr int kHeightAxis = 2;

bool averages_all_rows(const Node& node, const Vars& operands) {
  const auto* pool = node.as<op::Pool>();
  if (pool == nullptr || pool->kind != op::Pool::Kind::kAverage || pool->adaptive) return false;
  const Window& window = pool->window;
  return window.rank() == 2 && window.padding == Window::Padding::kExplicit &&
         window.pads_begin[0] + window.pads_end[0] == 0 && window.kernel[0] > 1 &&
         window.kernel[0] == operands[0].size(kHeightAxis);
}

Graph replayed_at_height(const Graph& graph, int64_t height, const Builder::Rewrite& rewrite) {
  Type type = graph.type(graph.inputs[0]);
  type.shape[kHeightAxis] = height;
  Builder builder;
  return builder.finish(builder.replay(graph, {builder.input(type)}, rewrite));
}

}  // namespace

std::optional<Model> with_free_height(const Model& model, int64_t height) {
  Network network = model.state().network;
  const Graph& graph = model.state().network.graph;
  if (graph.inputs.size() != 1 || graph.shape(graph.inputs[0]).rank() != 4) return {};
  const int64_t declared = graph.shape(graph.inputs[0])[kHeightAxis];
  if (declared != kFree && declared != height) return {};
  if (network.check_file) network.check_file();

  std::vector<const Node*> averages;
  replayed_at_height(graph, height, [&](const Node& node, const Vars& operands) {
    if (averages_all_rows(node, operands)) averages.push_back(&node);
    return std::optional<Vars>();
  });
  if (averages.size() != 1) return {};

  const auto over_any_rows = [&](const Node& node, const Vars& operands) -> std::optional<Vars> {
    if (&node != averages[0]) return {};
    op::Pool across = *node.as<op::Pool>();
    across.window.kernel[0] = across.window.strides[0] = 1;
    const Var row = reduce(op::Reduce::Kind::kMean, operands[0], {kHeightAxis}, true);
    return Vars{row.builder().add(across, {row})};
  };
  network.graph = replayed_at_height(graph, kFree, over_any_rows);
  if (auto& shape = network.inputs[0].shape) (*shape)[kHeightAxis] = kFree;
  return make_model(std::move(network));
}

}  // namespace skiff
