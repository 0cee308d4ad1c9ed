#include "tools/quantize/judge.h"

#include <set>

#include "base/convert.h"
#include "base/error.h"

namespace skiff::tools::quantizer {
namespace {

/// Past this, the float model's answers are computed anew.
constexpr size_t kMaxRememberedBytes = size_t{256} << 20;

/// Whether a small change in its floats may change the result altogether.
bool makes_a_choice(const Node& node) {
  const auto* reduce = node.as<op::Reduce>();
  return node.is<op::Nms>() || node.is<op::NonZero>() || node.is<op::TopK>() ||
         node.is<op::Loop>() || (reduce != nullptr && reduce->kind >= op::Reduce::Kind::kArgMax);
}

enum Stand : uint8_t { kUntouched, kAfterLayer, kAfterChoice };

std::vector<Stand> stands_of(const Graph& graph) {
  std::vector<Stand> stands(graph.values.size());
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (node.is<op::ShapeOf>()) continue;
    Stand stand = Layer::of(graph, index) ? kAfterLayer : kUntouched;
    for (const ValueId id : node.inputs) {
      if (id != kNone) stand = std::max(stand, stands[id]);
    }
    if (stand == kAfterLayer && makes_a_choice(node)) stand = kAfterChoice;
    for (const ValueId id : node.outputs) stands[id] = stand;
  }
  return stands;
}

/// Goes back from each output to the nearest floats that follow a layer and no choice.
std::vector<ValueId> judged_values(const Graph& graph) {
  const std::vector<Stand> stands = stands_of(graph);
  const Uses uses(graph);
  std::vector<ValueId> judged;
  std::set<ValueId> seen;
  for (std::vector<ValueId> open = graph.outputs; !open.empty();) {
    const ValueId id = open.back();
    open.pop_back();
    if (id == kNone || stands[id] == kUntouched || !seen.insert(id).second) continue;
    if (stands[id] == kAfterLayer && is_float(graph.dtype(id))) {
      judged.push_back(id);
    } else {
      const std::vector<ValueId>& inputs = graph.nodes[uses.producer[id]].inputs;
      open.insert(open.end(), inputs.begin(), inputs.end());
    }
  }
  require(!judged.empty(), "no output depends on the values of a layer");
  return judged;
}

struct RelativeError {
  double lost = 0;
  double whole = 0;

  void add(const Tensor& found, const Tensor& expected) {
    if (found.shape() != expected.shape()) return;  // behind a choice
    const Tensor these = convert(found, DType::kFloat32);
    const Tensor those = convert(expected, DType::kFloat32);
    const float* value = these.values<float>().data();
    for (const double right : those.values<float>()) {
      const double difference = *value++ - right;
      if (!std::isfinite(right)) continue;
      lost += difference * difference;
      whole += right * right;
    }
  }

  double value() const {
    if (std::isnan(lost)) return INFINITY;
    return lost == 0 ? 0 : std::sqrt(lost / whole);
  }
};

/// The channels of an image, and else the last axis. Negative if there is no choice along it.
int class_axis(const Shape& shape) {
  const int axis = shape.rank() >= 4 ? 1 : shape.rank() - 1;
  return axis >= 0 && shape[axis] > 1 ? axis : -1;
}

std::vector<int64_t> top_classes(const Tensor& scores) {
  const Shape& shape = scores.shape();
  const int axis = class_axis(shape);
  if (axis < 0) return {};
  const Tensor floats = convert(scores, DType::kFloat32);
  const int64_t stride = shape.slice(axis + 1, shape.rank()).elements();
  std::vector<int64_t> classes(scores.elements() / shape[axis]);
  for (int64_t i = 0; i < std::ssize(classes); ++i) {
    const float* first = &floats.values<float>()[i / stride * stride * shape[axis] + i % stride];
    for (int64_t next = 1; next < shape[axis]; ++next) {
      if (first[next * stride] > first[classes[i] * stride]) classes[i] = next;
    }
  }
  return classes;
}

}  // namespace

Judge::Judge(const Graph& graph, const Observer& observer)
    : graph_(graph),
      observer_(observer),
      judged_(judged_values(graph)),
      floats_(observer.probe(graph, judged_)) {}

Tensors Judge::expected(size_t sample) {
  if (remembered_.contains(sample)) return remembered_[sample];
  Tensors tensors = observer_.run(floats_, sample);
  for (const Tensor& tensor : tensors) remembered_bytes_ += tensor.bytes();
  if (remembered_bytes_ <= kMaxRememberedBytes) remembered_[sample] = tensors;
  return tensors;
}

bool Judge::has_classes() { return class_axis(expected(0)[0].shape()) >= 0 && judged_.size() == 1; }

Accuracy Judge::accuracy(const QdqGraph& candidate, size_t most, std::string_view stage) {
  Predictor predictor = observer_.probe(candidate.graph, judged_);
  const std::vector<size_t> samples = observer_.some_samples(most);
  std::vector<RelativeError> errors(judged_.size());
  double kept = 0;
  double choices = 0;
  for (size_t done = 0; done < samples.size();) {
    const Tensors found = observer_.run(predictor, samples[done]);
    const Tensors right = expected(samples[done]);
    for (size_t i = 0; i < errors.size(); ++i) errors[i].add(found[i], right[i]);
    if (judged_.size() == 1) {
      const std::vector<int64_t> ours = top_classes(found[0]);
      const std::vector<int64_t> theirs = top_classes(right[0]);
      for (size_t i = 0; i < ours.size() && i < theirs.size(); ++i)
        kept += ours[i] == theirs[i] ? 1 : 0;
      choices += static_cast<double>(theirs.size());
    }
    ++done;
    if (!stage.empty()) observer_.report(stage, done, samples.size());
  }
  Accuracy result;
  for (const RelativeError& error : errors) result.error = std::max(result.error, error.value());
  if (choices > 0) result.agreement = kept / choices;
  return result;
}

void Judge::measure_layers(const QdqGraph& candidate, std::span<const Layer> layers, size_t most,
                           std::span<QuantizedLayer> reports) const {
  const Uses uses(graph_);
  std::vector<ValueId> ends;
  std::vector<ValueId> rounded_ends;
  for (const Layer& layer : layers) {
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
