// Measures quantised graphs against the float one.
#pragma once

#include "tools/quantize/compared_values.h"
#include "tools/quantize/metrics.h"
#include "tools/quantize/qdq.h"
#include "tools/quantize/report.h"

namespace skiff::tools::quantizer {

struct Evaluation {
  Accuracy accuracy;
  /// Whether a sample's scores make more than one decision, unlike a classifier's.
  bool has_many_decisions = false;
  /// Whether the float model gives probabilities of things, and finds none in any sample.
  bool finds_nothing = false;
};

class Evaluator {
 public:
  Evaluator(const Graph& graph, const Observer& observer);

  /// Whether Accuracy::agreement will be there.
  bool has_classes();
  /// On at most `most` samples. Sample i goes to the candidate i modulo their number. An empty
  /// `stage` shows no progress.
  Evaluation evaluate(std::span<const QdqGraph> candidates, size_t most, std::string_view stage);
  /// Fills in each layer's `error` and `macs`.
  void measure_layers(const QdqGraph& candidate, std::span<const WeightedLayer> layers, size_t most,
                      std::span<QuantizedLayer> reports) const;

 private:
  struct Expected {
    Tensors tensors;
    Shape input;
  };

  Expected expected(size_t sample);
  std::vector<Scores> scores_in(const Tensors& found, const Tensors& right) const;

  const Graph& graph_;
  const Observer& observer_;
  std::vector<ValueId> deciding_;
  std::vector<ComparedValue> compared_;
  std::vector<ValueId> probed_;
  Predictor floats_;
  std::map<size_t, Expected> remembered_;
  size_t remembered_bytes_ = 0;
};

}  // namespace skiff::tools::quantizer
