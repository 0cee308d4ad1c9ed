// A quantised layer's weights and bias, as ir/integers.h wants them.
#pragma once

#include <optional>
#include <vector>

#include "passes/affine.h"
#include "passes/quantization/quantized.h"

namespace skiff::passes {

/// Bytes as the file has them. A weight is (byte - zero point) * scale, for its output channel.
struct StoredWeights {
  Tensor bytes;
  std::vector<double> scales;
  std::vector<double> zero_points;
};

/// Nothing unless the weights are constant bytes, whose scales vary by output channel alone.
std::optional<StoredWeights> stored_weights(const Graph& graph, const Uses& uses, const Node& layer,
                                            const Filters& filters);

/// The layer gives (bias + the sum of (x - zero) * weight) * factor + remainder.
struct IntegerWeights {
  Tensor weights;
  /// Less its zero point, a weight may need nine bits. It is then the sum of two, and this holds
  /// the second of each; otherwise it is false.
  Tensor excess;
  std::vector<int32_t> bias;
  std::vector<float> factors;
  /// The bias is rounded to the scale of the sum, unless the weights are such small integers that
  /// this scale is coarse. Then this holds what is left of it; otherwise it is empty.
  std::vector<float> remainders;
};

/// `lines` take each channel's real sum, without a bias, to the layer's result. Nothing if a sum
/// could leave int32, or a factor is no finite float.
std::optional<IntegerWeights> integer_weights(const StoredWeights& stored, const Filters& filters,
                                              QuantParams input, const std::vector<Line>& lines);

}  // namespace skiff::passes
