// Measures quantised graphs against the float one.
#pragma once

#include "tools/quantize/qdq.h"

namespace skiff::tools::quantizer {

class Judge {
 public:
  Judge(const Graph& graph, const Observer& observer);

  /// Whether Accuracy::agreement will be there.
  bool has_classes();
  /// On at most `most` samples. An empty `stage` shows no progress.
  Accuracy accuracy(const QdqGraph& candidate, size_t most, std::string_view stage);
  /// Fills in each layer's `error` and `macs`.
  void measure_layers(const QdqGraph& candidate, std::span<const Layer> layers, size_t most,
                      std::span<QuantizedLayer> reports) const;

 private:
  Tensors expected(size_t sample);

  const Graph& graph_;
  const Observer& observer_;
  /// The outputs; but where those come from a choice, such as NMS makes, the floats that decide it.
  std::vector<ValueId> judged_;
  Predictor floats_;
  std::map<size_t, Tensors> remembered_;
  size_t remembered_bytes_ = 0;
};

}  // namespace skiff::tools::quantizer
