#include "tools/quantize/quantize.h"

#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "base/file.h"
#include "passes/optimize.h"
#include "runtime/model_state.h"
#include "tools/onnx_writer/write.h"
#include "tools/quantize/equalize.h"
#include "tools/quantize/judge.h"
#include "tools/quantize/split_maps.h"

namespace skiff::tools {
namespace quantizer {
namespace {

/// The most samples that measure a whole model, and that measure each layer.
constexpr size_t kModelSamples = 256;
constexpr size_t kLayerSamples = 8;

void check_request(const Model& model, const Samples& samples, const std::string& path,
                   const QuantizeOptions& options) {
  require(samples.count > 0, "calibration needs at least one sample");
  require(options.percentile > 50 && options.percentile <= 100,
          "the percentile must be above 50 and at most 100, not {}", options.percentile);
  require(options.max_error > 0, "the largest error must be above 0, not {}", options.max_error);
  require(options.min_agreement >= 0 && options.min_agreement <= 1,
          "the least agreement must be from 0 to 1, not {}", options.min_agreement);
  require(!path.empty() && !is_folder(path) && access(folder_of(path).c_str(), W_OK) == 0,
          "cannot write the file '{}'", path);
  std::error_code absent;
  require(!std::filesystem::equivalent(path, model.path(), absent),
          "'{}' is the float model itself; choose another name", path);
  require(!is_quantized(model.state().network.graph), "the model is quantised already");
}

bool is_met(const Accuracy& accuracy, const QuantizeOptions& options) {
  return accuracy.error <= options.max_error &&
         accuracy.agreement.value_or(1) >= options.min_agreement;
}

std::vector<QuantizedLayer> list_layers(const Graph& graph, std::span<const Layer> layers,
                                        const std::vector<std::string>& keep_float) {
  std::vector<QuantizedLayer> reports;
  for (const Layer& layer : layers) {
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
            "the model has no convolution or matrix product with constant float weights, outside "
            "its branches and loops");
    require(!int8_layers().empty(), "every layer is to be kept in floats");
  }

  /// Returns the quantised graph.
  Graph run(QuantizeReport& report) {
    const Method method = method_named(options_.method);
    Judge judge(graph_, observer_);
    require(judge.has_classes() || options_.min_agreement == 0,
            "agreement needs a model whose one output holds scores of classes");
    if (options_.equalize) equalize(graph_, observer_);
    const std::vector<Layer> layers = int8_layers();
    calibration_.steps =
        calibrate(graph_, {graph_, layers}, observer_, method, options_.percentile);
    std::vector<IntegerWeights> weights =
        round_weights(graph_, layers, calibration_.steps, observer_, options_.correct_bias);
    for (size_t i = 0; i < layers.size(); ++i) calibration_.weights[layers[i].node] = weights[i];

    report.accuracy = judge.accuracy(candidate(), kModelSamples, "measuring accuracy");
    if (!is_met(report.accuracy, options_)) report.accuracy = spare_sensitive_layers(judge);
    QdqGraph result = candidate();
    judge.measure_layers(result, layers_, kLayerSamples, reports_);
    report.layers = reports_;
    return std::move(result.graph);
  }

 private:
  std::vector<Layer> int8_layers() const {
    std::vector<Layer> chosen;
    for (size_t i = 0; i < layers_.size(); ++i) {
      if (reports_[i].float_reason.empty()) chosen.push_back(layers_[i]);
    }
    return chosen;
  }

  QdqGraph candidate() const { return insert_qdq(graph_, {graph_, int8_layers()}, calibration_); }

  /// The int8 layers' numbers, the most sensitive first.
  std::vector<size_t> rank_layers(Judge& judge) {
    const Uses uses(graph_);
    const Placement whole(graph_, int8_layers());
    std::vector<size_t> order;
    for (size_t i = 0; i < layers_.size(); ++i) {
      if (reports_[i].float_reason.empty()) order.push_back(i);
    }
    for (size_t done = 0; const size_t i : order) {
      Placement alone(graph_, {&layers_[i], 1});
      const ValueId end = end_of(graph_, uses, graph_.nodes[layers_[i].node].output());
      alone.quantized[end] = whole.quantized[end];
      reports_[i].sensitivity =
          judge.accuracy(insert_qdq(graph_, alone, calibration_), kLayerSamples, "").error;
      observer_.report("finding sensitive layers", ++done, order.size());
    }
    std::ranges::stable_sort(order, std::greater(),
                             [&](size_t i) { return reports_[i].sensitivity; });
    return order;
  }

  /// Doubles the number of float layers until that is enough, and then halves the gap.
  Accuracy spare_sensitive_layers(Judge& judge) {
    const std::vector<size_t> order = rank_layers(judge);
    const auto spare = [&](size_t count) {
      for (size_t i = 0; i < order.size(); ++i) {
        reports_[order[i]].float_reason = i < count ? "sensitive" : "";
      }
    };
    size_t too_few = 0;
    size_t enough = order.size();
    Accuracy met;
    while (too_few + 1 < enough) {
      const size_t count = std::min(2 * too_few + 1, (too_few + enough) / 2);
      spare(count);
      const Accuracy accuracy =
          judge.accuracy(candidate(), kModelSamples, skiff::format("trying {} in floats", count));
      (is_met(accuracy, options_) ? enough : too_few) = count;
      if (enough == count) met = accuracy;
    }
    if (enough == order.size()) give_up(judge.accuracy(candidate(), kModelSamples, ""));
    spare(enough);
    return met;
  }

  [[noreturn]] void give_up(const Accuracy& best) const {
    const std::string shortfall =
        best.error > options_.max_error
            ? skiff::format("the error is {:.3g}, above {}", best.error, options_.max_error)
            : skiff::format("the agreement is {:.3g}, below {}", best.agreement.value_or(1),
                            options_.min_agreement);
    fail("the accuracy cannot be met in int8: with only the least sensitive layer quantised, {}",
         shortfall);
  }

  Graph graph_;
  const Observer& observer_;
  const QuantizeOptions& options_;
  const std::vector<Layer> layers_ = find_layers(graph_);
  std::vector<QuantizedLayer> reports_ = list_layers(graph_, layers_, options_.keep_float);
  Calibration calibration_;
};

}  // namespace
}  // namespace quantizer

QuantizeReport quantize(const Model& model, const Samples& samples, const std::string& path,
                        const QuantizeOptions& options) {
  quantizer::check_request(model, samples, path, options);
  Network network = model.state().network;
  for (const auto& [key, value] : options.metadata) network.metadata[key] = value;
  network.graph = quantizer::split_maps(expressible(network.graph));

  QuantizeReport report;
  const quantizer::Observer observer(model, samples, options);
  network.graph = quantizer::Quantizer(network.graph, observer, options).run(report);
  const std::string bytes = write_onnx(network);
  write_file(path, as_bytes(bytes));
  report.bytes = std::ssize(bytes);
  return report;
}

}  // namespace skiff::tools
