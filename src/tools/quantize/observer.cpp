#include "tools/quantize/observer.h"

#include "base/error.h"
#include "runtime/model_state.h"
#include "tools/quantize/frozen_noise.h"

namespace skiff::tools::quantizer {

Observer Observer::without_half(size_t parity) const {
  Observer half = *this;
  half.first_ = 1 - parity;
  half.step_ = 2;
  return half;
}

std::vector<size_t> Observer::some_samples(size_t most) const {
  std::vector<size_t> chosen(std::min(most, samples_.count));
  for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = i * samples_.count / chosen.size();
  return chosen;
}

Predictor Observer::probe(const Graph& graph, std::span<const ValueId> values) const {
  Network network{.graph = graph, .inputs = model_.inputs()};
  network.graph.outputs.assign(values.begin(), values.end());
  freeze_noise(network.graph);
  return Predictor(make_model(std::move(network)), {.threads = options_.threads});
}

Tensors Observer::run(Predictor& predictor, size_t sample) const {
  const NamedTensors inputs = samples_.load(sample);
  Tensors tensors;
  try {
    for (NamedTensor& output : predictor.run(inputs)) tensors.push_back(std::move(output.tensor));
  } catch (const Error&) {
    blame(sample);
  }
  return tensors;
}

Shape Observer::largest_input(size_t sample) const {
  Shape largest;
  for (const NamedTensor& input : samples_.load(sample)) {
    if (input.tensor.elements() > largest.elements()) largest = input.tensor.shape();
  }
  return largest;
}

void Observer::watch(std::string_view stage, const Graph& graph, std::span<const ValueId> values,
                     const std::function<void(const Tensors&)>& look) const {
  if (values.empty()) return;
  Predictor predictor = probe(graph, values);
  for (size_t sample = first_; sample < samples_.count; sample += step_) {
    const Tensors tensors = run(predictor, sample);
    try {
      look(tensors);
    } catch (const Error&) {
      blame(sample);
    }
    report(stage, sample / step_ + 1, sample_count());
  }
}

void Observer::report(std::string_view stage, size_t done, size_t all) const {
  if (!options_.progress) return;
  const char* half = first_ == 1 ? ", odd samples" : ", even samples";
  options_.progress(std::string(stage) + (step_ == 1 ? "" : half), done, all);
}

void Observer::blame(size_t sample) const {
  rethrow_within(samples_.describe ? samples_.describe(sample)
                                   : skiff::format("sample {}", sample));
}

}  // namespace skiff::tools::quantizer
