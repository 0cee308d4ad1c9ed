// The layers that have weights to quantise, in terms that the three operators share.
//
// The weights are a matrix with a row for each output channel. An output element is its row times
// a *patch*: the input elements that it reads, by channel and then by tap.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/graph.h"

namespace skiff::tools::quantizer {

struct WeightedLayer {
  /// Nothing unless the node is a Conv, a ConvTranspose of one group or a MatMul, on float32 with
  /// constant weights and bias.
  static std::optional<WeightedLayer> of(const Graph& graph, size_t index);

  size_t node = 0;
  int64_t outputs = 0;
  int64_t groups = 1;
  int64_t depth = 0;  ///< of a row
  int64_t taps = 1;
  int output_axis = 0;  ///< of the weights

  /// Where an element of the matrix lies in the weights.
  int64_t position(int64_t row, int64_t column) const {
    if (output_axis == 0) return row * depth + column;
    return (column / taps * outputs + row) * taps + column % taps;
  }
};

std::vector<WeightedLayer> find_layers(const Graph& graph);

/// The patches of one input, with all groups side by side.
class Patches {
 public:
  Patches(const Graph& graph, const WeightedLayer& layer, Tensor input);

  int64_t count() const { return count_; }
  void read(int64_t index, std::span<float> patch) const;

 private:
  /// In one channel of the input; negative for padding.
  int64_t source(const Shape& output, const Shape& tap) const;

  Tensor input_;
  int64_t count_ = 0;
  bool transposed_ = false;
  Window window_;  ///< of rank 0 for a MatMul
  Shape output_sizes_;
};

}  // namespace skiff::tools::quantizer
