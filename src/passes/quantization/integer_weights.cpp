#include "passes/quantization/integer_weights.h"

#include <cmath>

#include "base/convert.h"
#include "ir/integer_limits.h"

namespace skiff::passes {
namespace {

/// Half of int32 is for the bias, and half for the terms.
constexpr double kSumRoom = 0x1p30 - 1;
/// Below this largest weight, half a unit of the sum may show in the result.
constexpr int kFineWeight = 32;

/// A scale or a zero point that broadcasts to the weights, as one value for each output channel.
std::optional<std::vector<double>> by_channel(const Tensor& values, const Node& layer,
                                              const Shape& weights, const Filters& filters) {
  const std::vector<double> given = to_doubles(values);
  if (given.size() == 1) return std::vector(filters.channels, given[0]);
  const auto runs_along = [&](int axis) {
    const int own = axis - (weights.rank() - values.shape().rank());
    return own >= 0 && values.shape()[own] == std::ssize(given);
  };
  const bool by_group = filters.groups > 1 && filters.repeats == 1 && runs_along(0);
  if (!by_group && !runs_along(layer.is<op::Conv>() ? 0 : 1)) return std::nullopt;
  const int64_t in_group = filters.channels / filters.groups;
  std::vector<double> result(filters.channels);
  for (int64_t channel = 0; channel < filters.channels; ++channel) {
    result[channel] = given[by_group ? channel / in_group : channel % in_group];
  }
  return result;
}

/// Paddle's older files keep quantised values in floats, and scale the layer's result.
std::optional<StoredWeights> whole_floats(const Tensor& weights, int64_t channels) {
  for (const float value : weights.values<float>()) {
    if (value != std::clamp<float>(std::trunc(value), INT8_MIN, INT8_MAX)) return std::nullopt;
  }
  return StoredWeights{convert(weights, DType::kInt8), std::vector<double>(channels, 1),
                       std::vector<double>(channels, 0)};
}

/// What one output channel's weights are, less their zero point.
struct WeightRange {
  int least = 0;
  int most = 0;
  int64_t total = 0;  ///< of their sizes
};

/// Reads int8 and uint8 alike.
class WeightReader {
 public:
  explicit WeightReader(const StoredWeights& stored)
      : bytes_(static_cast<const uint8_t*>(stored.bytes.data())),
        flip_(stored.bytes.dtype() == DType::kInt8 ? 128 : 0),
        zero_points_(stored.zero_points.begin(), stored.zero_points.end()) {}

  int operator()(int64_t channel, int64_t index) const {
    return (bytes_[index] ^ flip_) - flip_ - zero_points_[channel];
  }

 private:
  const uint8_t* bytes_;
  int flip_;
  std::vector<int> zero_points_;
};

std::vector<WeightRange> ranges_of(const StoredWeights& stored, const Filters& filters) {
  const WeightReader weight(stored);
  std::vector<WeightRange> ranges(filters.channels);
  filters.for_each_run([&](int64_t channel, int64_t first) {
    WeightRange range = ranges[channel];
    for (int64_t i = first; i < first + filters.run; ++i) {
      const int value = weight(channel, i);
      range.least = value < range.least ? value : range.least;
      range.most = value > range.most ? value : range.most;
      range.total += value < 0 ? -value : value;
    }
    ranges[channel] = range;
  });
  return ranges;
}

/// How a channel's weights change: they are multiplied by `gain`, and rounded.
struct ChannelPlan {
  double gain = 1;
  double factor = 0;
};

/// A batch norm leaves some channels with tiny weights, or none, beside a usual bias. Their sums
/// get a coarser scale, in which the bias fits, and what that rounds away is 2^-30 of it for each
/// term.
ChannelPlan plan_channel(const WeightRange& range, double factor, double bias) {
  if (range.total == 0 || factor == 0) {
    return {range.total == 0 ? 1.0 : 0.0, bias == 0 ? 1 : std::abs(bias) * 0x1p-22};
  }
  const double sign = range.most > INT8_MAX ? -1 : 1;
  const double gain = sign * std::min(1.0, kSumRoom * std::abs(factor / bias));
  return {gain, factor / gain};
}

void rewrite_weights(const StoredWeights& stored, const Filters& filters,
                     const std::vector<ChannelPlan>& plans, IntegerWeights& result) {
  const WeightReader weight(stored);
  result.weights = Tensor(DType::kInt8, stored.bytes.shape());
  int8_t* out = result.weights.values<int8_t>().data();
  filters.for_each_run([&](int64_t channel, int64_t first) {
    const double gain = plans[channel].gain;
    for (int64_t i = first; i < first + filters.run; ++i) {
      int value = weight(channel, i);
      if (gain != 1) value = static_cast<int>(std::lround(value * gain));
      out[i] = static_cast<int8_t>(value < INT8_MIN   ? INT8_MIN
                                   : value > INT8_MAX ? INT8_MAX
                                                      : value);
      if (value == out[i]) continue;
      if (!result.excess) result.excess = Tensor::zeros(DType::kInt8, stored.bytes.shape());
      static_cast<int8_t*>(result.excess.data())[i] = static_cast<int8_t>(value - out[i]);
    }
  });
}

}  // namespace

std::optional<StoredWeights> stored_weights(const Graph& graph, const Uses& uses, const Node& layer,
                                            const Filters& filters) {
  const ValueId id = layer.inputs[1];
  if (graph.dtype(id) != DType::kFloat32) return std::nullopt;
  if (graph.is_constant(id)) return whole_floats(graph.constant(id), filters.channels);
  const Node* source = producer_of(graph, uses, id);
  if (source == nullptr || !source->is<op::Dequantize>() ||
      !std::all_of(source->inputs.begin(), source->inputs.end(),
                   [&](ValueId input) { return input == kNone || graph.is_constant(input); })) {
    return std::nullopt;
  }
  const Tensor& bytes = graph.constant(source->inputs[0]);
  const Tensor zero_point =
      source->has(2) ? graph.constant(source->inputs[2]) : Tensor::zeros(bytes.dtype(), {});
  if ((bytes.dtype() != DType::kInt8 && bytes.dtype() != DType::kUInt8) ||
      zero_point.dtype() != bytes.dtype()) {
    return std::nullopt;
  }
  auto scales = by_channel(graph.constant(source->inputs[1]), layer, bytes.shape(), filters);
  auto zero_points = by_channel(zero_point, layer, bytes.shape(), filters);
  if (!scales || !zero_points) return std::nullopt;
  return StoredWeights{bytes, *std::move(scales), *std::move(zero_points)};
}

std::optional<IntegerWeights> integer_weights(const StoredWeights& stored, const Filters& filters,
                                              QuantParams input, const std::vector<Line>& lines) {
  const std::vector<WeightRange> ranges = ranges_of(stored, filters);
  IntegerWeights result{.weights = stored.bytes};
  std::vector<ChannelPlan> plans;
  bool as_stored = stored.bytes.dtype() == DType::kInt8;
  bool is_fine = false;
  bool is_whole = true;
  for (int64_t channel = 0; channel < filters.channels; ++channel) {
    const WeightRange& range = ranges[channel];
    const auto [scale, shift] = lines[channel];
    const ChannelPlan plan =
        plan_channel(range, stored.scales[channel] * input.scale * scale, shift);
    const double bias = std::nearbyint(shift / plan.factor);
    if (static_cast<double>(range.total * kMaxCentred) > kSumRoom || !std::isfinite(bias) ||
        !std::isfinite(static_cast<float>(plan.factor))) {
      return std::nullopt;
    }
    plans.push_back(plan);
    result.bias.push_back(static_cast<int32_t>(bias));
    result.factors.push_back(static_cast<float>(plan.factor));
    result.remainders.push_back(static_cast<float>(shift - bias * plan.factor));
    as_stored = as_stored && plan.gain == 1 && stored.zero_points[channel] == 0;
    is_fine = is_fine || std::max(range.most, -range.least) >= kFineWeight;
    is_whole = is_whole && std::abs(result.remainders.back()) <= std::abs(shift) * 0x1p-21;
  }
  if (is_fine || is_whole) result.remainders.clear();
  if (!as_stored) rewrite_weights(stored, filters, plans, result);
  return result;
}

}  // namespace skiff::passes
