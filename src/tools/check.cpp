#include "tools/check.h"

#include <algorithm>
#include <cmath>

#include "runtime/model_state.h"
#include "tools/compare.h"

namespace skiff::tools {
namespace {

constexpr double kFullTolerance = 1e-3;
constexpr double kReducedTolerance = 3e-2;
/// Against this scale, flushing fp16's subnormal numbers to zero is within the tolerance.
constexpr double kLeastHalfScale = 0x1p-8;

/// The Conv or MatMul that will take a Map as its epilogue, or null.
const Node* host_of(const Graph& graph, const Uses& uses, const Node& map) {
  int latest = -1;
  for (const ValueId id : map.inputs) {
    if (!map.is<op::Map>() || uses.producer[id] < 0 || uses.count[id] != 1) continue;
    const Node& producer = graph.nodes[uses.producer[id]];
    if (epilogue_of(producer.op) != nullptr && graph.type(id) == graph.type(map.output())) {
      latest = std::max(latest, uses.producer[id]);
    }
  }
  return latest < 0 ? nullptr : &graph.nodes[latest];
}

double error_of(const Tensor& found, const Tensor& expected, double scale) {
  if (found.shape() != expected.shape()) return INFINITY;
  const Difference difference = compare(found, expected);
  if (difference.wrong == 0) return 0;
  if (!is_float(expected.dtype())) {
    return static_cast<double>(difference.wrong) / static_cast<double>(expected.elements());
  }
  return scale > 0 ? difference.error / scale : difference.error;
}

void add_new(std::vector<std::string>& list, const std::string& item) {
  if (std::find(list.begin(), list.end(), item) == list.end()) list.push_back(item);
}

}  // namespace

const Measurement* CheckReport::first_departure() const {
  for (const auto* list : {&layers, &outputs}) {
    for (const Measurement& measurement : *list) {
      if (departs(measurement)) return &measurement;
    }
  }
  return nullptr;
}

/// A layer is read after its epilogue, so that the kernel under test is the one that really runs.
Checker::Subject Checker::with_every_layer(const Model& model) {
  Network network = model.state().network;
  Graph& graph = network.graph;
  const Uses uses(graph);
  std::vector<const Node*> layer_of(graph.values.size());
  for (const Node& node : graph.nodes) {
    const Node* host = host_of(graph, uses, node);
    if (host != nullptr) layer_of[host->output()] = nullptr;
    for (const ValueId id : node.outputs) layer_of[id] = host != nullptr ? host : &node;
  }

  std::vector<Measurement> tensors;
  graph.outputs.clear();
  network.outputs.clear();
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) {
      const Node* layer = layer_of[id];
      if (layer == nullptr || node.is<op::Reshape>() || !is_float(graph.dtype(id))) continue;
      tensors.push_back({layer->name, std::string(info(layer->op).name)});
      graph.outputs.push_back(id);
    }
  }
  const Model layered = make_model(std::move(network));
  layered.state().layer_names = model.state().layer_names;  // which a precision plan may name
  return {layered, std::move(tensors)};
}

Checker::Checker(const Model& model, std::vector<NamedTensors> samples)
    : samples_(std::move(samples)), whole_{model}, layered_(with_every_layer(model)) {
  for (const TensorInfo& output : model.outputs()) whole_.tensors.push_back({output.name});
  for (Subject* subject : {&whole_, &layered_}) {
    Predictor reference(subject->model, {.device = "reference"});
    for (const NamedTensors& sample : samples_) subject->expected.push_back(reference.run(sample));
  }
}

std::vector<Measurement> Checker::measure(const Subject& subject, Predictor& predictor,
                                          double least_scale) const {
  std::vector<Measurement> tensors = subject.tensors;
  for (size_t sample = 0; sample < samples_.size(); ++sample) {
    const NamedTensors found = predictor.run(samples_[sample]);
    for (size_t i = 0; i < tensors.size(); ++i) {
      const Tensor& expected = subject.expected[sample][i].tensor;
      const double largest = largest_magnitude(expected);
      const double error = error_of(found[i].tensor, expected, std::max(largest, least_scale));
      if (error < tensors[i].error) continue;
      tensors[i].shape = expected.shape();
      tensors[i].largest = largest;
      tensors[i].error = error;
    }
  }
  return tensors;
}

CheckReport Checker::check(const Options& options, double tolerance) const {
  Predictor whole(whole_.model, options);
  CheckReport report{.outputs = measure(whole_, whole, 0)};
  report.device = whole.device();
  report.precision = whole.precision();
  report.warnings = whole.warnings();
  const double usual = report.precision == "fp32" ? kFullTolerance : kReducedTolerance;
  report.tolerance = tolerance > 0 ? tolerance : usual;

  Options settled = options;
  settled.device = report.device;  // "auto" must not choose anew
  Predictor layered(layered_.model, settled);
  report.layers = measure(layered_, layered, report.precision == "fp16" ? kLeastHalfScale : 0);
  for (const std::string& warning : layered.warnings()) add_new(report.warnings, warning);
  return report;
}

std::vector<std::string> Checker::layer_names(const Options& options) const {
  std::vector<std::string> names;
  for (const Subject* subject : {&whole_, &layered_}) {
    for (const NodeReport& node : Predictor(subject->model, options).inspect(samples_[0]).nodes) {
      add_new(names, node.name);
    }
  }
  return names;
}

}  // namespace skiff::tools
