#include "fpga/compiler/filters.h"

#include <algorithm>
#include <cmath>

#include "base/math.h"

namespace skiff::fpga {
namespace {

/// The words of a pixel that a block reads.
struct WordRange {
  int64_t first = 0;
  int64_t depth = 1;
};

class FilterPacker {
 public:
  FilterPacker(const Weights& weights, const Lanes& inputs, const Lanes& outputs, int64_t lanes)
      : weights_(weights),
        inputs_(inputs),
        lanes_(lanes),
        channel_at_(round_up(*std::max_element(outputs.begin(), outputs.end()) + 1, lanes), -1) {
    for (int64_t channel = 0; channel < std::ssize(outputs); ++channel) {
      channel_at_[outputs[channel]] = channel;
    }
  }

  int64_t blocks() const { return std::ssize(channel_at_) / lanes_; }

  WordRange reach(int64_t block) const {
    if (weights_.folded) return {0, ceil_div(taps() * weights_.group_inputs, lanes_)};
    int64_t low = INT64_MAX;
    int64_t high = 0;
    int64_t seen = -1;
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      const int64_t channel = channel_at_[block * lanes_ + lane];
      if (channel < 0 || channel / weights_.group_outputs == seen) continue;
      seen = channel / weights_.group_outputs;
      for (const int64_t input : inputs_of(channel)) {
        low = std::min(low, input / lanes_);
        high = std::max(high, input / lanes_);
      }
    }
    return seen < 0 ? WordRange{} : WordRange{low, high - low + 1};
  }

  /// Appends a block to the layer's filters.
  void pack(Layer& layer, int64_t block, int64_t first_word) const {
    const int64_t tile_words = layer.mode == Mode::kDense       ? taps() * layer.depth * lanes_
                               : layer.mode == Mode::kDepthwise ? layer.y.taps * layer.x.taps
                                                                : 0;
    const int64_t words = weights_.folded ? layer.depth * lanes_ : tile_words;
    const size_t start = layer.filters.size();
    layer.filters.resize(start + (words + kParameterWords) * lanes_);
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      const int64_t channel = channel_at_[block * lanes_ + lane];
      int8_t* column = &layer.filters[start + lane];
      uint64_t parameters = uint64_t{pack_scale({})} << 32;
      if (channel >= 0) {
        const int64_t sum = layer.mode == Mode::kIdentity
                                ? layer.y.taps * layer.x.taps
                                : pack_weights(layer, channel, first_word, column);
        const int64_t bias = weights_.biases != nullptr ? weights_.biases[channel] : 0;
        const FixedPointMultiplier scale = weights_.scales[channel % std::ssize(weights_.scales)];
        parameters = static_cast<uint32_t>(bias - weights_.zero * sum) | uint64_t{pack_scale(scale)}
                                                                             << 32;
      }
      for (int64_t byte = 0; byte < kParameterWords; ++byte) {
        column[(words + byte) * lanes_] = static_cast<int8_t>(parameters >> 8 * byte);
      }
    }
  }

 private:
  int64_t taps() const { return std::ssize(weights_.rows) * std::ssize(weights_.cols); }

  std::span<const int64_t> inputs_of(int64_t channel) const {
    const int64_t count = weights_.group_inputs;
    return std::span(inputs_).subspan(channel / weights_.group_outputs * count, count);
  }

  /// The word of the block's tiles for one tap of the input at lane 0.
  int64_t word_of_tap(const Layer& layer, int64_t row, int64_t col) const {
    if (weights_.folded) return (col * std::ssize(weights_.rows) + row) * weights_.group_inputs;
    if (layer.mode == Mode::kDense) return (row * layer.x.taps + col) * layer.depth * lanes_;
    const int64_t pass = row / kWindowSide * (layer.x.taps / kWindowSide) + col / kWindowSide;
    return (pass * kWindowSide + row % kWindowSide) * kWindowSide + col % kWindowSide;
  }

  /// Fills one lane of a block's tiles, and returns the sum of its weights.
  int64_t pack_weights(const Layer& layer, int64_t channel, int64_t first_word,
                       int8_t* column) const {
    static constexpr int8_t kOne = 1;
    const Weights& all = weights_;
    const int8_t* filter = all.data == nullptr
                               ? &kOne
                               : all.data + channel / all.group_outputs * all.group_stride +
                                     channel % all.group_outputs * all.output_stride;
    const int64_t* inputs = inputs_of(channel).data();
    const int64_t lane_stride = layer.mode == Mode::kDense ? lanes_ : 0;
    int64_t sum = 0;
    for (int64_t row = 0; row < std::ssize(all.rows); ++row) {
      for (int64_t col = 0; col < std::ssize(all.cols); ++col) {
        if (all.rows[row] < 0 || all.cols[col] < 0) continue;
        const int8_t* from = filter + all.rows[row] * all.row_stride + all.cols[col];
        const int64_t to =
            word_of_tap(layer, row, col) * lanes_ - first_word * lanes_ * lane_stride;
        for (int64_t input = 0; input < all.group_inputs; ++input) {
          sum += column[to + inputs[input] * lane_stride] = from[input * all.input_stride];
        }
      }
    }
    return sum;
  }

  const Weights& weights_;
  const Lanes& inputs_;
  int64_t lanes_;
  std::vector<int64_t> channel_at_;  ///< for each lane of the output, or -1
};

}  // namespace

std::vector<Layer> pack_filters(const Layer& pattern, const Weights& weights, const Lanes& inputs,
                                const Lanes& outputs, int64_t lanes) {
  const FilterPacker packer(weights, inputs, outputs, lanes);
  std::vector<Layer> layers;
  int64_t last_first = 0;
  for (int64_t block = 0; block < packer.blocks(); ++block) {
    const WordRange reach = packer.reach(block);
    const int64_t stride = reach.first - last_first;
    last_first = reach.first;
    Layer* layer = layers.empty() ? nullptr : &layers.back();
    if (layer != nullptr && reach.depth == layer->depth && stride >= 0 && stride <= reach.depth &&
        (layer->blocks == 1 || stride == layer->block_stride)) {
      layer->block_stride = stride;
      ++layer->blocks;
    } else {
      layer = &layers.emplace_back(pattern);
      layer->depth = reach.depth;
      layer->in.offset += reach.first * lanes;
      layer->out.offset += block * lanes * layer->words_per_result();
    }
    packer.pack(*layer, block, reach.first);
  }
  return layers;
}

float quantize_by_maximum(const float* from, int8_t* to, int64_t length, int64_t runs,
                          int64_t stride) {
  float largest = 0;
  bool finite = true;
  for (int64_t run = 0; run < runs; ++run) {
    for (int64_t i = run * stride; i < run * stride + length; ++i) {
      largest = std::max(largest, std::abs(from[i]));
      finite = finite && std::isfinite(from[i]);
    }
  }
  const double gain = largest > 0 ? 127.0 / largest : 0;
  for (int64_t run = 0; run < runs; ++run) {
    for (int64_t i = run * stride; i < run * stride + length; ++i) {
      // Truncation rounds down once the sum is positive.
      to[i] = static_cast<int8_t>(finite ? static_cast<int>(from[i] * gain + 128.5) - 128 : 0);
    }
  }
  return finite ? largest / 127 : NAN;
}

}  // namespace skiff::fpga
