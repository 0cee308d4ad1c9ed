#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/weight_heap.h"
#include "formats/open.h"
#include "ir/custom.h"
#include "ir/nested.h"
#include "passes/decoder/eager.h"
#include "passes/optimize.h"
#include "passes/weights/weights.h"
#include "runtime/model_in_place.h"
#include "runtime/model_state.h"
#include "runtime/out_of_memory.h"
#include "skiff/skiff.h"

namespace skiff {
namespace {

std::vector<std::string> sorted_once(std::vector<std::string> names) {
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

std::vector<std::string> names_in(const Graph& whole) {
  std::vector<std::string> names{"input", "output"};  // the conversions that passes add
  for_each_graph(whole, [&](const Graph& graph) {
    for (const Node& node : graph.nodes) names.push_back(node.name);
  });
  return sorted_once(std::move(names));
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

Network optimized(Network network, Progress progress) {
  fill_in(network.inputs, network.graph, network.graph.inputs, "input");
  fill_in(network.outputs, network.graph, network.graph.outputs, "output");
  if (progress == Progress::kImported) {
    if (network.check_file) network.check_file();
    network.graph = optimize(std::move(network.graph));
  }
  return network;
}

Model opened(const Limits& limits, std::span<const CustomOperator> operators,
             const std::function<Network()>& open) {
  const LimitScope scope(limits);
  return guarded([&] {
    const CustomOperatorScope offer(operators);
    WeightHeap heap;
    Network network = open();
    const Progress progress =
        network.format == "skiff" ? Progress::kOptimized : Progress::kImported;
    return make_model(std::move(network), progress);
  });
}

}  // namespace

Model::State::State(Network given, Progress progress, std::shared_ptr<WeightCache> packed)
    : layer_names(given.packed_layers.empty() ? names_in(given.graph)
                                              : std::exchange(given.packed_layers, {})),
      network(optimized(std::move(given), progress)),
      shared_weights(packed ? std::move(packed) : std::make_shared<WeightCache>()),
      updates_in_place(progress == Progress::kPrepared),
      has_forms_(progress < Progress::kLowered && has_integers(network.graph)),
      has_host_form_(progress != Progress::kPrepared &&
                     (has_attention(network.graph) || passes::has_packed_weights(network.graph) ||
                      decoding::takes_cache(network.inputs))) {}

const LoweredModel& Model::State::form(LoweringOptions::Quantized quantized, bool on_host) const {
  if (network.check_file) network.check_file();
  const platform::ProcessLock lock(holder_);
  const bool for_host = has_host_form_ && on_host;
  auto& made = forms_[2 * (has_forms_ ? static_cast<size_t>(quantized) : 0) + (for_host ? 1 : 0)];
  if (!made) {
    WeightHeap heap;
    // An accelerator's graph must be spelt out before it is lowered.
    const bool is_spelt_out = has_host_form_ && !on_host;
    Graph graph = is_spelt_out ? network.graph : lowered_graph(quantized);
    if (is_spelt_out) prepare_for_accelerator(graph);
    if (is_spelt_out && has_forms_) graph = lowered(std::move(graph), quantized);
    if (for_host) prepare_for_host(graph, network.inputs);
    made = std::make_unique<const LoweredModel>(network.graph, std::move(graph));
  }
  return *made;
}

const Graph& Model::State::lowered_graph(LoweringOptions::Quantized quantized) const {
  if (network.check_file) network.check_file();
  if (!has_forms_) return network.graph;
  const platform::ProcessLock lock(holder_);
  auto& made = lowered_graphs_[static_cast<size_t>(quantized)];
  if (!made) made = std::make_unique<const Graph>(lowered(network.graph, quantized));
  return *made;
}

Model make_model(Network network, Progress progress) {
  return Model(std::make_shared<Model::State>(std::move(network), progress));
}

Model Model::load(const std::string& path) { return load(path, Limits()); }

Model Model::load(const std::string& path, const Limits& limits) { return load(path, limits, {}); }

Model Model::load(const std::string& path, const Limits& limits,
                  const std::vector<CustomOperator>& operators) {
  return opened(limits, operators, [&] { return open_model(path); });
}

Model Model::load(std::span<const std::byte> model, std::span<const std::byte> parameters) {
  return load(model, parameters, Limits());
}

Model Model::load(std::span<const std::byte> model, std::span<const std::byte> parameters,
                  const Limits& limits) {
  return load(model, parameters, limits, {});
}

Model Model::load(std::span<const std::byte> model, std::span<const std::byte> parameters,
                  const Limits& limits, const std::vector<CustomOperator>& operators) {
  return opened(limits, operators, [&] { return open_model(model, parameters); });
}

Model load_model_in_place(std::span<const std::byte> model,
                          const std::shared_ptr<const void>& owner, const Limits& limits,
                          const std::vector<CustomOperator>& operators) {
  return opened(limits, operators, [&] { return open_model_in_place(model, owner); });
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
