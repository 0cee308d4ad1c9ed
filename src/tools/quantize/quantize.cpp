#include "tools/quantize/quantize.h"

#include "base/error.h"
#include "base/file.h"
#include "passes/optimize.h"
#include "passes/weights/weights.h"
#include "platform/file.h"
#include "runtime/model_state.h"
#include "tools/onnx_writer/write.h"
#include "tools/quantize/equalize.h"
#include "tools/quantize/evaluator.h"
#include "tools/quantize/split_maps.h"

namespace skiff::tools {
namespace quantizer {
namespace {

/// The most samples that measure a whole model, each step of the search, each layer's error, and
/// each layer's sensitivity.
constexpr size_t kModelSamples = 256;
constexpr size_t kSearchSamples = 64;
constexpr size_t kLayerSamples = 8;
constexpr size_t kSensitivitySamples = 4;
/// What a float layer costs beyond its own work, in conversions, as a share of the mean layer's.
constexpr double kOverhead = 0.25;

void check_request(const Model& model, const Samples& samples, const std::string& path,
                   const QuantizeOptions& options) {
  require(samples.count > 0, "calibration needs at least one sample");
  require(options.percentile > 50 && options.percentile <= 100,
          "the percentile must be above 50 and at most 100, not {}", options.percentile);
  require(options.max_error > 0, "the largest error must be above 0, not {}", options.max_error);
  require(options.min_agreement >= 0 && options.min_agreement <= 1,
          "the least agreement must be from 0 to 1, not {}", options.min_agreement);
  check_destination(path);
  require_floats(model);
}

/// What the options allow of the drift. Where a sample makes many decisions, any one of them may
/// spoil the answer.
double drift_limit(const Evaluation& evaluation, const QuantizeOptions& options) {
  return evaluation.has_many_decisions ? options.max_error / 2 : options.max_error;
}

/// In words; empty if the accuracy is met.
std::string shortfall(const Evaluation& evaluation, const QuantizeOptions& options) {
  const auto& [error, drift, agreement] = evaluation.accuracy;
  if (error > options.max_error) {
    return skiff::format("the error is {:.3g}, above {}", error, options.max_error);
  }
  if (const double limit = drift_limit(evaluation, options); drift.value_or(0) > limit) {
    return skiff::format("the scores drift by {:.3g}, above {}", drift.value_or(0), limit);
  }
  if (agreement.value_or(1) < options.min_agreement) {
    return skiff::format("the agreement is {:.3g}, below {}", agreement.value_or(1),
                         options.min_agreement);
  }
  return "";
}

std::vector<QuantizedLayer> list_layers(const Graph& graph, std::span<const WeightedLayer> layers,
                                        const std::vector<std::string>& keep_float) {
  std::vector<QuantizedLayer> reports;
  for (const WeightedLayer& layer : layers) {
    const Node& node = graph.nodes[layer.node];
    reports.push_back({node.name, std::string(info(node.op).name),
                       std::ranges::count(keep_float, node.name) > 0 ? "asked" : ""});
  }
  for (const std::string& name : keep_float) {
    require(std::ranges::count(reports, name, &QuantizedLayer::name) > 0,
            "there is no layer '{}' to keep in floats; the report lists their names", name);
  }
  return reports;
}

class Quantizer {
 public:
  Quantizer(Graph graph, const Observer& observer, const QuantizeOptions& options)
      : graph_(std::move(graph)), observer_(observer), options_(options) {
    require(!layers_.empty(),
            "the model has no convolution or MatMul with constant float weights, outside "
            "its branches and loops");
    require(!int8_layers().empty(), "every layer is to be kept in floats");
  }

  /// Returns the quantised graph.
  Graph run(QuantizeReport& report) {
    const Method method = method_named(options_.method);
    Evaluator evaluator(graph_, observer_);
    require(evaluator.has_classes() || options_.min_agreement == 0,
            "agreement needs a model whose one output holds scores of classes");
    if (options_.equalize) equalize(graph_, observer_);
    whole_ = fit(observer_, method);
    if (observer_.sample_count() > 1) {
      for (const size_t parity : {0, 1})
        halves_.push_back(fit(observer_.without_half(parity), method));
    }

    if (!check_in_full(evaluator, report).empty())
      keep_sensitive_layers_in_floats(evaluator, report);
    QdqGraph result = insert_qdq(graph_, placement(), whole_);
    evaluator.measure_layers(result, layers_, kLayerSamples, reports_);
    report.layers = reports_;
    return std::move(result.graph);
  }

 private:
  std::vector<WeightedLayer> int8_layers() const {
    std::vector<WeightedLayer> chosen;
    for (size_t i = 0; i < layers_.size(); ++i) {
      if (reports_[i].float_reason.empty()) chosen.push_back(layers_[i]);
    }
    return chosen;
  }

  Int8Placement placement() const { return {graph_, int8_layers()}; }

  Calibration fit(const Observer& observer, Method method) const {
    const std::vector<WeightedLayer> layers = int8_layers();
    Calibration fitted{calibrate(graph_, placement(), observer, method, options_.percentile), {}};
    const std::vector<QuantizedWeights> weights =
        round_weights(graph_, layers, fitted.params, observer, options_.correct_bias);
    for (size_t i = 0; i < layers.size(); ++i) fitted.weights[layers[i].node] = weights[i];
    return fitted;
  }

  /// For Evaluator::evaluate: models that have not seen the samples that they get, if there are
  /// such.
  std::vector<QdqGraph> held_out_models(const Int8Placement& placement) const {
    if (halves_.empty()) return {insert_qdq(graph_, placement, whole_)};
    return {insert_qdq(graph_, placement, halves_[0]), insert_qdq(graph_, placement, halves_[1])};
  }

  /// Measures the present choice of layers on at most `most` samples, and returns its shortfall.
  std::string check(Evaluator& evaluator, QuantizeReport& report, size_t most,
                    const std::string& stage) const {
    if (!halves_.empty()) {
      const Evaluation unseen =
          evaluator.evaluate(held_out_models(placement()), most, stage + ", held out");
      report.held_out = unseen.accuracy;
      if (most == kModelSamples) check_evidence(unseen);
      if (std::string missed = shortfall(unseen, options_); !missed.empty()) return missed;
    }
    const QdqGraph file = insert_qdq(graph_, placement(), whole_);
    const Evaluation seen = evaluator.evaluate({&file, 1}, most, stage);
    report.accuracy = seen.accuracy;
    if (most == kModelSamples) check_evidence(seen);
    return shortfall(seen, options_);
  }

  std::string check_in_full(Evaluator& evaluator, QuantizeReport& report) const {
    return check(evaluator, report, kModelSamples, "measuring accuracy");
  }

  void check_evidence(const Evaluation& evaluation) const {
    require(!evaluation.finds_nothing || options_.max_error >= 1,
            "the float model finds nothing in any sample, so they cannot show what int8 would "
            "lose; calibrate on inputs that hold what it looks for, prepared as it expects");
  }

  /// The int8 layers' numbers. Those come first that add the most noise for their work.
  std::vector<size_t> rank_layers(Evaluator& evaluator) {
    const Int8Placement all = placement();
    evaluator.measure_layers(insert_qdq(graph_, all, whole_), layers_, 1, reports_);
    std::vector<size_t> order;
    double macs = 0;
    for (size_t i = 0; i < layers_.size(); ++i) {
      if (reports_[i].float_reason.empty()) order.push_back(i);
      macs += static_cast<double>(reports_[i].macs);
    }
    const double overhead = 1 + kOverhead * macs / static_cast<double>(layers_.size());
    std::vector<double> gains(layers_.size());
    for (size_t done = 0; const size_t i : order) {
      const Evaluation alone =
          evaluator.evaluate(held_out_models({graph_, layers_[i], all}), kSensitivitySamples, "");
      const auto& [error, drift, agreement] = alone.accuracy;
      reports_[i].sensitivity = std::max(error, drift.value_or(0));
      // The noises of layers are nearly independent, so their squares add up.
      const double noise =
          std::hypot(error / options_.max_error, drift.value_or(0) / drift_limit(alone, options_));
      gains[i] = noise * noise / (static_cast<double>(reports_[i].macs) + overhead);
      observer_.report("finding sensitive layers", ++done, order.size());
    }
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return gains[i]; });
    return order;
  }

  /// Bisects for the number of float layers on some samples, and then adds to it until all agree.
  void keep_sensitive_layers_in_floats(Evaluator& evaluator, QuantizeReport& report) {
    const std::vector<size_t> order = rank_layers(evaluator);
    const auto keep_in_floats = [&](size_t count) {
      for (size_t i = 0; i < order.size(); ++i) {
        reports_[order[i]].float_reason = i < count ? "sensitive" : "";
      }
    };
    const size_t most = order.size() - 1;
    size_t too_few = 0;
    size_t enough = most;
    while (too_few + 1 < enough) {
      const size_t count = (too_few + enough) / 2;
      keep_in_floats(count);
      const std::string stage = skiff::format("trying {} in floats", count);
      (check(evaluator, report, kSearchSamples, stage).empty() ? enough : too_few) = count;
    }
    for (size_t step = 1;; enough = std::min(enough + step, most), step *= 2) {
      keep_in_floats(enough);
      const std::string missed = check_in_full(evaluator, report);
      if (missed.empty()) return;
      require(
          enough < most,
          "the accuracy cannot be met in int8: with only the least sensitive layer quantised, {}",
          missed);
    }
  }

  Graph graph_;
  const Observer& observer_;
  const QuantizeOptions& options_;
  const std::vector<WeightedLayer> layers_ = find_layers(graph_);
  std::vector<QuantizedLayer> reports_ = list_layers(graph_, layers_, options_.keep_float);
  Calibration whole_;
  /// Fitted without the even samples, and without the odd ones.
  std::vector<Calibration> halves_;
};

}  // namespace
}  // namespace quantizer

void check_destination(const std::string& path) {
  require(!path.empty() && !is_folder(path) && platform::may_write_in(folder_of(path)),
          "cannot write the file '{}'", path);
}

void require_floats(const Model& model) {
  const Graph& graph = model.state().network.graph;
  require(!is_quantized(graph) && !passes::has_packed_codes(graph),
          "the model is quantised already");
}

QuantizeReport quantize(const Model& model, const Samples& samples, const std::string& path,
                        const QuantizeOptions& options) {
  quantizer::check_request(model, samples, path, options);
  Network network = model.state().network;
  for (const auto& [key, value] : options.metadata) network.metadata[key] = value;
  network.graph = quantizer::split_maps(respelt(network.graph));

  QuantizeReport report;
  const quantizer::Observer observer(model, samples, options);
  network.graph = quantizer::Quantizer(network.graph, observer, options).run(report);
  const std::string bytes = write_onnx(network);
  write_file(path, as_bytes(bytes));
  report.bytes = std::ssize(bytes);
  return report;
}

}  // namespace skiff::tools
