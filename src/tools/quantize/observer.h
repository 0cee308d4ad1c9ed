// Runs graphs on the samples, to look at the tensors inside them.
#pragma once

#include <span>

#include "ir/network.h"
#include "tools/quantize/options.h"

namespace skiff::tools::quantizer {

using Tensors = std::vector<Tensor>;

class Observer {
 public:
  Observer(const Model& model, const Samples& samples, const QuantizeOptions& options)
      : model_(model), samples_(samples), options_(options) {}

  /// One that watches only the odd samples, for `parity` 0, or else only the even ones.
  Observer without_half(size_t parity) const;

  /// Of those that it watches.
  size_t sample_count() const { return (samples_.count - first_ + step_ - 1) / step_; }
  /// At most `most` samples' numbers, evenly spread.
  std::vector<size_t> some_samples(size_t most) const;

  /// Runs a graph with the model's inputs, and gives `values` as its outputs.
  Predictor probe(const Graph& graph, std::span<const ValueId> values) const;
  Tensors run(Predictor& predictor, size_t sample) const;
  Shape largest_input(size_t sample) const;
  /// Shows `values` to `look`, for each sample in turn.
  void watch(std::string_view stage, const Graph& graph, std::span<const ValueId> values,
             const std::function<void(const Tensors&)>& look) const;

  void report(std::string_view stage, size_t done, size_t all) const;

 private:
  [[noreturn]] void blame(size_t sample) const;

  const Model& model_;
  const Samples& samples_;
  const QuantizeOptions& options_;
  size_t first_ = 0;
  size_t step_ = 1;
};

}  // namespace skiff::tools::quantizer
