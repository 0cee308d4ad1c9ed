#include "tools/graph_model.h"

#include "base/error.h"
#include "runtime/model_state.h"

namespace skiff::tools {
namespace {

std::vector<TensorInfo> describe_values(const Graph& graph, const std::vector<ValueId>& ids,
                                        std::string_view prefix) {
  std::vector<TensorInfo> infos;
  for (const ValueId id : ids) {
    infos.push_back({skiff::format("{}{}", prefix, infos.size()), graph.dtype(id)});
    if (graph.type(id).ranked) infos.back().shape = graph.shape(id);
  }
  return infos;
}

}  // namespace

Model model_of(Graph graph) {
  Network network{.inputs = describe_values(graph, graph.inputs, "input"),
                  .outputs = describe_values(graph, graph.outputs, "output")};
  network.graph = std::move(graph);
  return make_model(std::move(network));
}

}  // namespace skiff::tools
