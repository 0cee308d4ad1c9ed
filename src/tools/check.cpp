#include "tools/check.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "passes/optimize.h"
#include "reference/compare.h"
#include "runtime/model_state.h"

namespace skiff::tools {
namespace {

/// Against this scale, flushing fp16's subnormal numbers to zero is within the tolerance.
constexpr double kLeastHalfScale = 0x1p-8;
constexpr double kSteps = 255;
/// With one seed, and the samples in one order, both sides draw the same noise.
constexpr int64_t kSeedOfChecks = 0;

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

std::string rounding_name(size_t output) { return skiff::format("/rounded/{}", output); }

/// What reads a Quantize reads a new input instead. Returns the output that each is to be fed from.
std::vector<size_t> cut_at_roundings(Network& network) {
  Graph& graph = network.graph;
  const Uses uses(graph);
  std::vector<ValueId> fresh(graph.values.size(), kNone);
  std::vector<size_t> fed;
  for (size_t output = 0; output < graph.outputs.size(); ++output) {
    const ValueId id = graph.outputs[output];
    if (!graph.nodes[uses.producer[id]].is<op::Quantize>()) continue;
    fresh[id] = graph.add_input(Type(graph.type(id)));
    network.inputs.push_back({rounding_name(output), DType::kInt8});
    fed.push_back(output);
  }
  for (Node& node : graph.nodes) {
    for (ValueId& id : node.inputs) {
      if (id != kNone && fresh[id] != kNone) id = fresh[id];
    }
  }
  return fed;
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
Checker::Subject Checker::with_every_layer(Network network) const {
  Graph& graph = network.graph;
  const Uses uses(graph);
  std::vector<const Node*> layer_of(graph.values.size());
  for (const Node& node : graph.nodes) {
    const Node* host = host_of(graph, uses, node);
    if (host != nullptr) layer_of[host->output()] = nullptr;
    for (const ValueId id : node.outputs) layer_of[id] = host != nullptr ? host : &node;
  }

  const bool in_integers = has_integers(graph);
  bool follows_rounding = false;
  std::vector<Measurement> tensors;
  graph.outputs.clear();
  network.outputs.clear();
  for (const Node& node : graph.nodes) {
    follows_rounding = follows_rounding || rounds_input(node.op);  // within a kernel, so not cut
    for (const ValueId id : node.outputs) {
      const Node* layer = layer_of[id];
      const bool has_levels = in_integers && graph.dtype(id) == DType::kInt8;
      if (layer == nullptr || node.is<op::Reshape>() || !(is_float(graph.dtype(id)) || has_levels))
        continue;
      // The last bit of a float decides which way a tie goes.
      const double allowance = follows_rounding          ? kReducedTolerance
                               : node.is<op::Quantize>() ? 1 / kSteps
                                                         : 0;
      tensors.push_back(
          {.name = layer->name, .op = std::string(info(layer->op).name), .allowance = allowance});
      graph.outputs.push_back(id);
    }
  }
  Subject subject = with_answers(network, std::move(tensors));
  const std::vector<size_t> fed = cut_at_roundings(network);
  subject.model = make_model(std::move(network), Progress::kLowered);
  subject.model.state().layer_names =
      model_.state().layer_names;  // which a precision plan may name
  for (size_t sample = 0; sample < samples_.size(); ++sample) {
    for (const size_t output : fed) {
      subject.inputs[sample].push_back(
          {rounding_name(output), subject.expected[sample][output].tensor});
    }
  }
  return subject;
}

Checker::Subject Checker::with_answers(Network network, std::vector<Measurement> tensors) const {
  Subject subject{make_model(std::move(network), Progress::kLowered), std::move(tensors), samples_};
  Predictor reference(subject.model, {.device = "reference", .seed = kSeedOfChecks});
  for (const NamedTensors& sample : samples_) subject.expected.push_back(reference.run(sample));
  return subject;
}

Checker::Checker(Model model, std::vector<NamedTensors> samples)
    : model_(std::move(model)), samples_(std::move(samples)) {}

const Checker::Subjects& Checker::subjects_for(const Predictor& predictor,
                                               const Options& options) const {
  using enum LoweringOptions::Quantized;
  const bool chooses = options.precision.empty() && predictor.device() == "cpu";
  const LoweringOptions::Quantized form = predictor.precision() != "int8" ? kFloats
                                          : chooses                       ? kFaster
                                                                          : kIntegers;
  if (const auto found = subjects_.find(form); found != subjects_.end()) return found->second;
  Network network = model_.state().network;
  network.graph = lowered(std::move(network.graph), form);
  // One rounding that goes the other way sets off more, so an output cannot be held to the bit.
  const double allowance = has_integers(network.graph) ? kReducedTolerance : 0;
  std::vector<Measurement> outputs;
  for (const TensorInfo& output : model_.outputs()) {
    outputs.push_back({.name = output.name, .allowance = allowance});
  }
  Subjects made{with_answers(network, std::move(outputs)), with_every_layer(network)};
  return subjects_.emplace(form, std::move(made)).first->second;
}

std::vector<Measurement> Checker::measure(const Subject& subject, Predictor& predictor,
                                          double least_scale) {
  std::vector<Measurement> tensors = subject.tensors;
  for (size_t sample = 0; sample < subject.inputs.size(); ++sample) {
    const NamedTensors found = predictor.run(subject.inputs[sample]);
    for (size_t i = 0; i < tensors.size(); ++i) {
      const Tensor& expected = subject.expected[sample][i].tensor;
      const double largest = largest_magnitude(expected);
      const bool has_levels = expected.dtype() == DType::kInt8 && !tensors[i].op.empty() &&
                              found[i].tensor.shape() == expected.shape();
      const double error = has_levels ? compare(found[i].tensor, expected).error / kSteps
                                      : relative_error(found[i].tensor, expected, least_scale);
      if (error < tensors[i].error) continue;
      tensors[i].shape = expected.shape();
      tensors[i].largest = largest;
      tensors[i].error = error;
    }
  }
  return tensors;
}

CheckReport Checker::check(Options options, double tolerance) const {
  options.seed = kSeedOfChecks;
  if (options.device == "auto") {
    Predictor choosing(model_, options);
    choosing.inspect(samples_[0]);
    options.device = choosing.device();
  }
  Predictor whole(model_, options);
  const Subjects& subjects = subjects_for(whole, options);
  CheckReport report{.outputs = measure(subjects.whole, whole, 0)};
  report.device = whole.device();
  report.precision = whole.precision();
  report.warnings = whole.warnings();
  const double usual =
      report.precision == "fp32" || report.precision == "int8" ? kFullTolerance : kReducedTolerance;
  report.tolerance = tolerance > 0 ? tolerance : usual;

  Options settled = options;
  if (report.precision == "fp16" && options.precision != "fp16") {
    // Each layer is to run as it does in the whole model, whose outputs alone decide that.
    settled.precision = "fp16";
    settled.precision_plan.clear();
    const PlanReport plan = whole.inspect(samples_[0]);
    report.repairs = plan.repairs;
    std::vector<std::string>& wide = subjects.layered.model.state().network.fp32_layers;
    wide.clear();
    for (const NodeReport& node : plan.nodes) {
      if (node.precision == "fp32") wide.push_back(node.name);
    }
  }
  Predictor layered(subjects.layered.model, settled);
  report.layers =
      measure(subjects.layered, layered, report.precision == "fp16" ? kLeastHalfScale : 0);
  for (const std::string& warning : layered.warnings()) {
    if (settled.precision == options.precision) add_new(report.warnings, warning);
  }
  return report;
}

std::vector<std::string> Checker::layer_names(const Options& options) const {
  std::vector<std::string> names;
  const auto add_names = [&](Predictor& predictor, const NamedTensors& inputs) {
    for (const NodeReport& node : predictor.inspect(inputs).nodes) add_new(names, node.name);
  };
  Predictor whole(model_, options);
  add_names(whole, samples_[0]);
  const Subject& layers = subjects_for(whole, options).layered;
  Predictor layered(layers.model, options);
  add_names(layered, layers.inputs[0]);
  return names;
}

}  // namespace skiff::tools
