#include "tools/quantize/evaluator.h"

#include "base/convert.h"
#include "base/error.h"
#include "base/math.h"

namespace skiff::tools::quantizer {
namespace {

/// Past this, the float model's values are computed anew.
constexpr size_t kMaxRememberedBytes = size_t{256} << 20;

/// The compared values, and then the one deciding value if there is just one.
std::vector<ValueId> probed_values(std::span<const ComparedValue> all_compared,
                                   std::span<const ValueId> deciding) {
  std::vector<ValueId> values;
  for (const ComparedValue& compared : all_compared) values.push_back(compared.value);
  if (deciding.size() == 1) values.push_back(deciding[0]);
  return values;
}

Tensors in_float32(Tensors tensors) {
  for (Tensor& tensor : tensors) tensor = convert(tensor, DType::kFloat32);
  return tensors;
}

}  // namespace

Evaluator::Evaluator(const Graph& graph, const Observer& observer)
    : graph_(graph),
      observer_(observer),
      deciding_(deciding_values(graph)),
      compared_(compared_values(graph, deciding_)),
      probed_(probed_values(compared_, deciding_)),
      floats_(observer.probe(graph, probed_)) {}

Evaluator::Expected Evaluator::expected(size_t sample) {
  if (remembered_.contains(sample)) return remembered_[sample];
  Expected right{in_float32(observer_.run(floats_, sample)), observer_.largest_input(sample)};
  for (const Tensor& tensor : right.tensors) remembered_bytes_ += tensor.bytes();
  if (remembered_bytes_ <= kMaxRememberedBytes) remembered_[sample] = right;
  return right;
}

bool Evaluator::has_classes() {
  return deciding_.size() == 1 && class_axis(expected(0).tensors.back().shape()) >= 0;
}

std::vector<Scores> Evaluator::scores_in(const Tensors& found, const Tensors& right) const {
  std::vector<Scores> scores;
  const auto is_comparable = [&](size_t i) {
    return found[i].shape() == right[i].shape() && right[i].elements() > 0;
  };
  for (size_t i = 0; i < compared_.size(); ++i) {
    if (!compared_[i].is_squashed || !is_comparable(i) || !holds_probabilities(right[i])) continue;
    const std::optional<int64_t> axis = compared_[i].softmax_axis;
    const int64_t rank = right[i].shape().rank();
    scores.push_back({found[i], right[i], axis ? static_cast<int>((*axis + rank) % rank) : -1});
  }
  // Many models leave the softmax to their caller.
  const int axis = class_axis(right.back().shape());
  if (std::ranges::none_of(compared_, &ComparedValue::is_squashed) && deciding_.size() == 1 &&
      axis >= 0 && is_comparable(right.size() - 1)) {
    const Scores both{as_probabilities(found.back()), as_probabilities(right.back()), axis};
    if (both.found && both.expected) scores.push_back(both);
  }
  return scores;
}

Evaluation Evaluator::evaluate(std::span<const QdqGraph> candidates, size_t most,
                               std::string_view stage) {
  std::vector<Predictor> predictors;
  for (const QdqGraph& one : candidates) predictors.push_back(observer_.probe(one.graph, probed_));
  const std::vector<size_t> samples = observer_.some_samples(most);
  std::vector<RelativeError> errors(compared_.size());
  Evaluation result;
  double kept = 0;
  double choices = 0;
  double squared_drift = 0;
  double scored = 0;
  double blank = 0;
  for (size_t done = 0; const size_t sample : samples) {
    const Tensors found = in_float32(observer_.run(predictors[sample % predictors.size()], sample));
    const auto [right, input] = expected(sample);
    for (size_t i = 0; i < errors.size(); ++i) errors[i].add(found[i], right[i]);
    if (std::vector<Scores> scores = scores_in(found, right); !scores.empty()) {
      const Drift drift(std::move(scores), input);
      squared_drift += drift.change * drift.change;
      scored += 1;
      blank += drift.is_blank ? 1 : 0;
      result.has_many_decisions = result.has_many_decisions || drift.is_of_many;
    }
    if (deciding_.size() == 1) {
      const std::vector<int64_t> ours = top_classes(found.back());
      const std::vector<int64_t> theirs = top_classes(right.back());
      for (size_t i = 0; i < ours.size() && i < theirs.size(); ++i)
        kept += ours[i] == theirs[i] ? 1 : 0;
      choices += static_cast<double>(theirs.size());
    }
    if (!stage.empty()) observer_.report(stage, ++done, samples.size());
  }
  Accuracy& accuracy = result.accuracy;
  for (const RelativeError& one : errors) accuracy.error = std::max(accuracy.error, one.value());
  // Blank samples must not thin out the others.
  if (scored > 0) accuracy.drift = std::sqrt(squared_drift / std::max(scored - blank, 1.0));
  if (choices > 0) accuracy.agreement = kept / choices;
  result.finds_nothing =
      scored > 0 && blank == scored && std::ranges::any_of(compared_, &ComparedValue::is_squashed);
  return result;
}

void Evaluator::measure_layers(const QdqGraph& candidate, std::span<const WeightedLayer> layers,
                               size_t most, std::span<QuantizedLayer> reports) const {
  const Uses uses(graph_);
  std::vector<ValueId> ends;
  std::vector<ValueId> rounded_ends;
  for (const WeightedLayer& layer : layers) {
    ValueId end = end_of(graph_, uses, graph_.nodes[layer.node].output());
    // Before an activation, values are clamped where that changes nothing after it.
    if (const Node* function = only_function_of(graph_, uses, end)) end = function->output();
    ends.push_back(end);
    rounded_ends.push_back(candidate.rounded[end]);
  }
  Predictor floats = observer_.probe(graph_, ends);
  Predictor integers = observer_.probe(candidate.graph, rounded_ends);
  const std::vector<size_t> samples = observer_.some_samples(most);
  std::vector<RelativeError> errors(layers.size());
  for (size_t done = 0; done < samples.size(); ++done) {
    const Tensors found = observer_.run(integers, samples[done]);
    const Tensors right = observer_.run(floats, samples[done]);
    for (size_t i = 0; i < layers.size(); ++i) {
      errors[i].add(found[i], right[i]);
      reports[i].error = errors[i].value();
      if (done > 0) continue;
      const auto* transposed = graph_.nodes[layers[i].node].as<op::ConvTranspose>();
      reports[i].macs = right[i].elements() * layers[i].depth /
                        (transposed != nullptr ? transposed->window.strides.elements() : 1);
    }
    observer_.report("measuring layers", done + 1, samples.size());
  }
}

}  // namespace skiff::tools::quantizer
