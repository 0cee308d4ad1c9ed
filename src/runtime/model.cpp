#include <set>

#include "base/error.h"
#include "formats/open.h"
#include "passes/optimize.h"
#include "runtime/guard.h"
#include "runtime/model_state.h"
#include "skiff/skiff.h"

namespace skiff {
namespace {

/// Calls `visit` on the graph and on all that are nested in it.
template <class Visitor>
void for_each_graph(const Graph& graph, const Visitor& visit) {
  visit(graph);
  for (const Node& node : graph.nodes) {
    if (const auto* branch = node.as<op::If>()) {
      for_each_graph(*branch->then_branch, visit);
      for_each_graph(*branch->else_branch, visit);
    } else if (const auto* loop = node.as<op::Loop>()) {
      for_each_graph(*loop->body, visit);
    }
  }
}

std::vector<std::string> names_in(const Graph& whole) {
  std::set<std::string> names{"input", "output"};  // the conversions that passes add
  for_each_graph(whole, [&](const Graph& graph) {
    for (const Node& node : graph.nodes) names.insert(node.name);
  });
  return {names.begin(), names.end()};
}

int64_t constant_bytes(const Graph& whole) {
  std::set<const void*> seen;
  int64_t bytes = 0;
  for_each_graph(whole, [&](const Graph& graph) {
    for (const Value& value : graph.values) {
      if (value.constant && seen.insert(value.constant.data()).second) bytes += value.type.bytes();
    }
  });
  return bytes;
}

void fill_in(std::vector<TensorInfo>& infos, const Graph& graph, const std::vector<ValueId>& ids,
             std::string_view stem) {
  if (!infos.empty()) return;
  for (const ValueId id : ids) {
    const Type& type = graph.type(id);
    infos.push_back({skiff::format("{}{}", stem, infos.size()), type.dtype,
                     type.ranked ? std::optional(type.shape) : std::nullopt});
  }
}

Network optimized(Network network) {
  fill_in(network.inputs, network.graph, network.graph.inputs, "input");
  fill_in(network.outputs, network.graph, network.graph.outputs, "output");
  network.graph = optimize(std::move(network.graph));
  return network;
}

}  // namespace

Model::State::State(Network imported)
    : layer_names(names_in(imported.graph)),
      network(optimized(std::move(imported))),
      schedule(network.graph),
      weight_bytes(constant_bytes(network.graph)) {}

Model make_model(Network network) {
  return Model(std::make_shared<Model::State>(std::move(network)));
}

Model Model::load(const std::string& path) { return load(path, Limits()); }

Model Model::load(const std::string& path, const Limits& limits) {
  const LimitScope scope(limits);
  return guarded([&] { return make_model(open_model(path)); });
}

Model Model::load(std::span<const std::byte> model, std::span<const std::byte> parameters) {
  return load(model, parameters, Limits());
}

Model Model::load(std::span<const std::byte> model, std::span<const std::byte> parameters,
                  const Limits& limits) {
  const LimitScope scope(limits);
  return guarded([&] { return make_model(open_model(model, parameters)); });
}

const std::vector<TensorInfo>& Model::inputs() const { return state_->network.inputs; }
const std::vector<TensorInfo>& Model::outputs() const { return state_->network.outputs; }
const std::string& Model::format() const { return state_->network.format; }
const std::string& Model::path() const { return state_->network.path; }
const std::map<std::string, std::string>& Model::metadata() const {
  return state_->network.metadata;
}

const char* version() { return SKIFF_VERSION; }

}  // namespace skiff
