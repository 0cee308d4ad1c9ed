// With the inputs' covariance H = L D L', the variance that weight errors e add to an output is
//
//   e' H e = the sum over j of D[j] * (e[j] + the sum over i > j of L[i][j] * e[i])^2
//
// Going from the last weight to the first, each is rounded so that its own term is least.
#include "tools/quantize/weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "base/error.h"
#include "base/math.h"

namespace skiff::tools::quantizer {
namespace {

/// For each layer, over all samples.
constexpr int64_t kPatches = 4096;
/// Weights make up for each other within blocks of this many, which bounds time and memory.
constexpr int64_t kMaxBlock = 160;
/// The share of the mean variance that every input is assumed to have beyond what was seen.
constexpr double kDamping = 0.01;
/// Leaves the sum room in int32, and is exact as a float.
constexpr double kMaxBias = 0x1p24;

void add_multiple(float* to, const float* from, float factor, int64_t count) {
  using Floats [[gnu::aligned(4), gnu::may_alias]] = float __attribute__((vector_size(16)));
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    *reinterpret_cast<Floats*>(to + i) += *reinterpret_cast<const Floats*>(from + i) * factor;
  }
  for (; i < count; ++i) to[i] += from[i] * factor;
}

/// The nearest value that int8 can hold.
float fake_quantize(float value, QuantParams params) {
  const float zero = params.zero_point;
  return (std::clamp(std::nearbyint(value / params.scale) + zero, -128.0F, 127.0F) - zero) *
         params.scale;
}

/// Some neighbouring columns of a patch.
struct CovarianceBlock {
  int64_t first;
  int64_t size;
  /// [size, size], of which the lower triangle counts: first the sums of products, and then L.
  std::vector<float> matrix;
};

/// What a layer's inputs are like.
class InputStatistics {
 public:
  InputStatistics(const WeightedLayer& layer, QuantParams params)
      : params_(params), exact_(layer.groups * layer.depth), rounded_(exact_.size()) {
    const int64_t most = layer.taps > kMaxBlock ? kMaxBlock : kMaxBlock / layer.taps * layer.taps;
    for (int64_t group = 0; group < layer.groups; ++group) {
      for (int64_t column = 0; column < layer.depth; column += most) {
        const int64_t size = std::min(most, layer.depth - column);
        blocks_.push_back({group * layer.depth + column, size, std::vector<float>(size * size)});
      }
    }
  }

  void add(const Patches& patches, int64_t most) {
    const int64_t width = std::ssize(exact_);
    const int64_t count = std::min(most, patches.count());
    std::vector<float> patch(width);
    for (int64_t i = 0; i < count; ++i, ++count_) {
      // One from each of `count` equal runs.
      const int64_t first = i * patches.count() / count;
      const int64_t run = (i + 1) * patches.count() / count - first;
      patches.read(first + static_cast<int64_t>(random_()) % run, patch);
      for (int64_t column = 0; column < width; ++column) {
        exact_[column] += patch[column];
        rounded_[column] += patch[column] = fake_quantize(patch[column], params_);
      }
      for (CovarianceBlock& block : blocks_) add_products(block, &patch[block.first]);
    }
  }

  /// Turns the sums into means and factors.
  void finish(bool centres) {
    for (auto* sums : {&exact_, &rounded_}) {
      for (double& sum : *sums) sum /= std::max(count_, 1.0);
    }
    for (CovarianceBlock& block : blocks_) factorize(block, centres);
  }

  std::span<const CovarianceBlock> blocks() const { return blocks_; }
  double mean(int64_t column) const { return exact_[column]; }
  double rounded_mean(int64_t column) const { return rounded_[column]; }
  /// How far to believe the means.
  double trust() const { return count_ / (count_ + 4); }

 private:
  static void add_products(CovarianceBlock& block, const float* x) {
    for (int64_t row = 0; row < block.size; ++row) {
      if (x[row] != 0) add_multiple(&block.matrix[row * block.size], x, x[row], row + 1);
    }
  }

  void factorize(CovarianceBlock& block, bool centres) const {
    const int64_t size = block.size;
    const double count = std::max(count_, 1.0);
    const auto covariance = [&](int64_t i, int64_t j) {
      const double means = centres ? rounded_[block.first + i] * rounded_[block.first + j] : 0;
      return block.matrix[i * size + j] / count - means;
    };
    double trace = 0;
    for (int64_t i = 0; i < size; ++i) trace += std::max(covariance(i, i), 0.0);
    // Few patches show correlations that are not there.
    const double damping =
        trace * (kDamping / static_cast<double>(size) + 1 / count) + std::pow(params_.scale, 2);
    std::vector<double> pivots(size);
    for (int64_t i = 0; i < size; ++i) {
      float* row = &block.matrix[i * size];
      for (int64_t j = 0; j <= i; ++j) {
        const float* other = &block.matrix[j * size];
        double rest = covariance(i, j);
        for (int64_t k = 0; k < j; ++k) rest -= pivots[k] * row[k] * other[k];
        if (j < i) row[j] = static_cast<float>(rest / pivots[j]);
        if (j == i) pivots[i] = std::max(rest, 0.0) + damping;
      }
    }
  }

  QuantParams params_;
  std::minstd_rand random_;
  double count_ = 0;
  std::vector<double> exact_;
  std::vector<double> rounded_;
  std::vector<CovarianceBlock> blocks_;
};

/// Rounds weights, already divided by their scale, in place.
void round_block(const CovarianceBlock& block, float* weights) {
  std::array<float, kMaxBlock> owed{};
  for (int64_t i = block.size - 1; i >= 0; --i) {
    const float rounded = std::clamp(std::nearbyint(weights[i] + owed[i]), -127.0F, 127.0F);
    add_multiple(owed.data(), &block.matrix[i * block.size], weights[i] - rounded, i);
    weights[i] = rounded;
  }
}

QuantizedWeights round_layer(const Graph& graph, const WeightedLayer& layer,
                             const InputStatistics& inputs, QuantParams params, bool correct_bias) {
  const Node& node = graph.nodes[layer.node];
  const Tensor& source = graph.constant(node.inputs[1]);
  const Tensor biases = node.has(op::kBiasSlot) ? graph.constant(node.inputs[op::kBiasSlot])
                                                : Tensor::zeros(DType::kFloat32, {layer.outputs});
  QuantizedWeights result{Tensor(DType::kInt8, source.shape()),
                          Tensor(DType::kFloat32, {layer.outputs}),
                          Tensor(DType::kInt32, {layer.outputs})};
  const std::span weights = source.values<float>();
  const std::span quantized = result.weights.values<int8_t>();
  const size_t blocks = inputs.blocks().size() / layer.groups;
  std::vector<float> row(layer.depth);
  for (int64_t output = 0; output < layer.outputs; ++output) {
    const int64_t group = output / (layer.outputs / layer.groups);
    const int64_t first = group * layer.depth;
    double bias = biases.values<float>()[output];
    double largest = 0;
    double drift = 0;  // the mean of the float sum less that of the integer one
    for (int64_t column = 0; column < layer.depth; ++column) {
      row[column] = weights[layer.position(output, column)];
      largest = std::max<double>(largest, std::abs(row[column]));
      drift += row[column] * inputs.mean(first + column);
    }
    if (!std::isfinite(drift + bias)) fail("{} has NaN or infinity in its weights", describe(node));
    // The weights of a pruned channel may be zero, or tiny beside its bias.
    const auto scale = static_cast<float>(
        std::max({largest / 127, std::abs(bias) / params.scale / kMaxBias, 1e-15}));
    for (float& weight : row) weight /= scale;
    for (const CovarianceBlock& block : inputs.blocks().subspan(group * blocks, blocks)) {
      round_block(block, &row[block.first - first]);
    }
    for (int64_t column = 0; column < layer.depth; ++column) {
      quantized[layer.position(output, column)] = static_cast<int8_t>(row[column]);
      drift -= row[column] * scale * inputs.rounded_mean(first + column);
    }
    if (correct_bias) bias += drift * inputs.trust();
    result.scales.values<float>()[output] = scale;
    result.bias.values<int32_t>()[output] = static_cast<int32_t>(
        std::clamp(std::nearbyint(bias / (scale * params.scale)), -2 * kMaxBias, 2 * kMaxBias));
  }
  return result;
}

}  // namespace

std::vector<QuantizedWeights> round_weights(const Graph& graph,
                                            std::span<const WeightedLayer> layers,
                                            std::span<const QuantParams> params,
                                            const Observer& observer, bool correct_bias) {
  std::vector<ValueId> values;
  std::vector<InputStatistics> inputs;
  for (const WeightedLayer& layer : layers) {
    inputs.emplace_back(layer, params[values.emplace_back(graph.nodes[layer.node].inputs[0])]);
  }
  const int64_t each = ceil_div(kPatches, static_cast<int64_t>(observer.sample_count()));
  observer.watch("studying layers", graph, values, [&](const Tensors& tensors) {
    for (size_t i = 0; i < layers.size(); ++i) inputs[i].add({graph, layers[i], tensors[i]}, each);
  });
  std::vector<QuantizedWeights> results;
  for (size_t i = 0; i < layers.size(); ++i) {
    inputs[i].finish(correct_bias);
    results.push_back(round_layer(graph, layers[i], inputs[i], params[values[i]], correct_bias));
    observer.report("rounding weights", i + 1, layers.size());
  }
  return results;
}

}  // namespace skiff::tools::quantizer
