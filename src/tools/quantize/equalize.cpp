// The first layer has a scale for each row, so it loses nothing. The second's columns grow uneven,
// unless it is depthwise. How far to go is chosen by the noise that both roundings would add, and
// by the values that would be clamped: a channel that is small on some pictures may be large on
// others.
#include "tools/quantize/equalize.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "tools/quantize/placement.h"

namespace skiff::tools::quantizer {
namespace {

/// A channel is divided by (its size / the largest)^strength. Stopping short of 1 leaves small
/// channels room for values that the samples did not show.
constexpr double kStrengths[] = {0, 0.25, 0.5, 0.75};
constexpr double kLeastShare = 1.0 / 64;
/// A clamped peak has clamped neighbours, and their errors add up where those of rounding cancel.
constexpr double kClampingWeight = 32;

struct ChannelStatistics {
  std::array<float, 2> peaks{};  ///< on the even samples, and on the odd ones
  double count = 0;
  double sum = 0;
  double squares = 0;

  float largest() const { return std::max(peaks[0], peaks[1]); }
  double variance() const { return count > 0 ? (squares - sum * sum / count) / count : 0; }
};

/// A tensor that one convolution makes and only convolutions read.
struct ConvLink {
  WeightedLayer producer;
  ValueId value;
  std::vector<WeightedLayer> readers;
  std::vector<ChannelStatistics> channels;
};

/// Whether f(s * x) = s * f(x) for any positive s.
bool scales_through(const Expr& expr) {
  enum Kind : uint8_t { kOther, kZero, kNumber, kScaled, kSign };
  std::vector<Kind> kinds;
  const auto scales = [&](uint8_t arg) { return kinds[arg] == kScaled || kinds[arg] == kZero; };
  const auto kind_of = [&](const Term& term) {
    const auto [a, b, c] = term.args;
    switch (term.fn) {
      case Fn::kInput: return kScaled;
      case Fn::kConstant: return term.value == 0 ? kZero : kNumber;
      case Fn::kMin:
      case Fn::kMax: return scales(a) && scales(b) ? kScaled : kOther;
      case Fn::kLess: return scales(a) && scales(b) ? kSign : kOther;
      case Fn::kMul: return scales(a) && kinds[b] == kNumber ? kScaled : kOther;
      case Fn::kSelect: return kinds[a] == kSign && scales(b) && scales(c) ? kScaled : kOther;
      default: return kOther;
    }
  };
  for (const Term& term : expr.terms) kinds.push_back(kind_of(term));
  return kinds.back() == kScaled;
}

std::vector<ConvLink> find_links(const Graph& graph) {
  const Uses uses(graph);
  std::vector<WeightedLayer> convolutions = find_layers(graph);
  std::erase_if(convolutions, [](const WeightedLayer& layer) { return layer.output_axis != 0; });
  std::vector<ConvLink> links;
  for (const WeightedLayer& producer : convolutions) {
    ConvLink link{producer,
                  graph.nodes[producer.node].output(),
                  {},
                  std::vector<ChannelStatistics>(producer.outputs)};
    const Node* function = only_function_of(graph, uses, link.value);
    if (function != nullptr && scales_through(function->as<op::Map>()->expr)) {
      link.value = function->output();
    }
    for (const WeightedLayer& reader : convolutions) {
      if (graph.nodes[reader.node].inputs[0] == link.value) link.readers.push_back(reader);
    }
    if (std::ssize(link.readers) == uses.count[link.value]) links.push_back(std::move(link));
  }
  return links;
}

void measure_channels(const Tensor& tensor, size_t half, std::vector<ChannelStatistics>& channels) {
  const Shape& shape = tensor.shape();
  const int64_t plane = shape.slice(2, shape.rank()).elements();
  for (int64_t row = 0; row < shape[0] * shape[1]; ++row) {
    ChannelStatistics channel = channels[row % shape[1]];
    float peak = channel.peaks[half];
    for (const float value : tensor.values<float>().subspan(row * plane, plane)) {
      peak = std::max(peak, std::abs(value));
      channel.sum += value;
      channel.squares += value * value;
    }
    channel.peaks[half] = peak;
    channel.count += static_cast<double>(plane);
    channels[row % shape[1]] = channel;
  }
}

/// The input channel of a row's first weight.
int64_t first_channel(const WeightedLayer& layer, int64_t row) {
  return row / (layer.outputs / layer.groups) * (layer.depth / layer.taps);
}

double divisor_for(double size, double largest, double strength) {
  // Nothing is known of a channel that stayed at zero.
  return size > 0 ? std::pow(std::max(size / largest, kLeastShare), strength) : 1;
}

/// One way to equalise a link.
struct Trial {
  std::vector<double> divisors;
  /// The variance that rounding and clamping add to each channel, at its present size.
  std::vector<double> losses;
};

/// What would be clamped shows on each half of the samples, had only the other half been seen.
Trial try_strength(const ConvLink& link, double strength, double highest) {
  std::array<double, 2> tops{};
  for (const ChannelStatistics& channel : link.channels) {
    for (const int half : {0, 1}) tops[half] = std::max<double>(tops[half], channel.peaks[half]);
  }
  const double largest = std::max(tops[0], tops[1]);
  Trial trial;
  for (const ChannelStatistics& channel : link.channels) {
    const double divisor = divisor_for(channel.largest(), largest, strength);
    double loss = std::pow(largest * divisor / highest, 2) / 12;
    for (const int half : {0, 1}) {
      const double room = largest * divisor_for(channel.peaks[half], tops[half], strength);
      const double excess = channel.peaks[1 - half] - room;
      if (excess > 0) loss += kClampingWeight * excess * excess / channel.count;
    }
    trial.divisors.push_back(divisor);
    trial.losses.push_back(loss);
  }
  return trial;
}

/// The variance that is added to a reader's outputs, each beside its largest weight.
double noise(const Graph& graph, const WeightedLayer& reader, const ConvLink& link,
             const Trial& trial) {
  const float* weights = graph.constant(graph.nodes[reader.node].inputs[1]).values<float>().data();
  double total = 0;
  for (int64_t row = 0; row < reader.outputs; ++row) {
    double unit = 0;
    double largest = 0;
    double of_inputs = 0;
    double variance = 0;
    int64_t channel = first_channel(reader, row);
    for (int64_t column = 0; column < reader.depth; column += reader.taps, ++channel) {
      const double divisor = trial.divisors[channel];
      const double each = link.channels[channel].variance() / (divisor * divisor);
      for (int64_t tap = 0; tap < reader.taps; ++tap) {
        const double size = std::abs(*weights++);
        unit = std::max(unit, size);
        largest = std::max(largest, size * divisor);
        of_inputs += size * size * trial.losses[channel];
        variance += each;
      }
    }
    const double of_weights = std::pow(largest / 127, 2) / 12 * variance;
    if (unit > 0) total += (of_inputs + of_weights) / (unit * unit);
  }
  return total;
}

std::vector<double> best_divisors(const Graph& graph, const ConvLink& link) {
  const bool is_signed = link.value == graph.nodes[link.producer.node].output();
  std::vector<double> best(link.channels.size(), 1);
  double least_noise = INFINITY;
  for (const double strength : kStrengths) {
    const Trial trial = try_strength(link, strength, is_signed ? 127 : 255);
    double total = 0;
    for (const WeightedLayer& reader : link.readers) total += noise(graph, reader, link, trial);
    if (total < least_noise) std::tie(least_noise, best) = std::pair(total, trial.divisors);
  }
  return best;
}

/// Replaces a constant operand, which others may share, with a changed copy.
template <class Factor>
void multiply(Graph& graph, const WeightedLayer& layer, size_t slot, int64_t run,
              const Factor& factor) {
  if (!graph.nodes[layer.node].has(slot)) return;
  ValueId& id = graph.nodes[layer.node].inputs[slot];
  Tensor copy = graph.constant(id).clone();
  const std::span values = copy.values<float>();
  for (int64_t index = 0; index * run < std::ssize(values); ++index) {
    const auto by = static_cast<float>(factor(index));
    for (float& value : values.subspan(index * run, run)) value *= by;
  }
  id = graph.add_constant(copy);
}

void scale_channels(Graph& graph, const ConvLink& link, std::span<const double> divisors) {
  const auto enlarge = [&](int64_t row) { return 1 / divisors[row]; };
  multiply(graph, link.producer, 1, link.producer.depth, enlarge);
  multiply(graph, link.producer, op::kBiasSlot, 1, enlarge);
  for (const WeightedLayer& reader : link.readers) {
    const int64_t channels = reader.depth / reader.taps;
    multiply(graph, reader, 1, reader.taps, [&](int64_t kernel) {
      return divisors[first_channel(reader, kernel / channels) + kernel % channels];
    });
  }
}

}  // namespace

void equalize(Graph& graph, const Observer& observer) {
  std::vector<ConvLink> links = find_links(graph);
  std::vector<ValueId> values;
  for (const ConvLink& link : links) values.push_back(link.value);
  size_t half = 0;
  observer.watch("equalising", graph, values, [&](const Tensors& tensors) {
    for (size_t i = 0; i < links.size(); ++i) measure_channels(tensors[i], half, links[i].channels);
    half = 1 - half;
  });
  for (const ConvLink& link : links) scale_channels(graph, link, best_divisors(graph, link));
  remove_dead_code(graph);
}

}  // namespace skiff::tools::quantizer
