#include "tools/quantize_weights/rounding.h"

#include <algorithm>
#include <cmath>

#include "base/half.h"
#include "base/math.h"

namespace skiff::tools::quantizer {
namespace {

using Block = std::span<const float>;

/// The codes of one block, less their zero point.
struct Levels {
  float middle;
  float scale;

  float of(float weight) const {
    constexpr float kWholeNumbers = 0x1.8p23F;  // adding it rounds
    const float level = scale == 0 ? 0 : std::clamp(weight / scale, -middle, middle - 1);
    return level + kWholeNumbers - kWholeNumbers;
  }

  double squared_error(Block block) const {
    double sum = 0;
    for (const float weight : block) sum += std::pow(double{weight} - of(weight) * scale, 2);
    return sum;
  }
};

/// Skiff then keeps the scales in half the space. Only a normal float16 is near enough.
float as_half_if_near(float scale) {
  const float half = half_to_float(float_to_half(scale));
  return std::abs(half - scale) <= std::abs(scale) * 0x1p-7F ? half : scale;
}

/// The weight of the largest magnitude goes to about the lowest code, of which there is one more
/// than of high ones. With four bits it may pay to clip it, or to stop a little short.
Levels best_levels(Block block, int bits) {
  const auto middle = static_cast<float>(1 << (bits - 1));
  const float extreme = *std::ranges::max_element(block, {}, [](float x) { return std::abs(x); });
  if (bits == 8) return {middle, as_half_if_near(std::abs(extreme) / (middle - 1))};
  Levels best{};
  double least = INFINITY;
  for (const float reach : {0.0F, -0.6F, -0.3F, 0.3F, 0.6F}) {
    const Levels levels{middle, as_half_if_near(-extreme / (middle + reach))};
    const double error = levels.squared_error(block);
    if (error < least) best = levels;
    least = std::min(least, error);
  }
  return best;
}

}  // namespace

RoundedMatrix round_rows(const Tensor& rows, int64_t block, int bits) {
  const int64_t count = rows.shape()[0];
  const int64_t length = rows.shape()[1];
  const int64_t blocks = ceil_div(length, block);
  RoundedMatrix rounded{{DType::kUInt8, {count, blocks * block}},
                        {DType::kFloat32, {count, blocks}}};
  const std::span codes = rounded.codes.values<uint8_t>();
  std::ranges::fill(codes, 1 << (bits - 1));
  double noise = 0;
  double signal = 0;
  for (int64_t index = 0; float& scale : rounded.scales.values<float>()) {
    const int64_t first = index % blocks * block;
    const Block weights = rows.values<float>().subspan(index / blocks * length + first,
                                                       std::min(block, length - first));
    const Levels levels = best_levels(weights, bits);
    scale = levels.scale;
    for (int64_t at = index++ * block; const float weight : weights) {
      codes[at++] = static_cast<uint8_t>(levels.of(weight) + levels.middle);
      signal += double{weight} * weight;
    }
    noise += levels.squared_error(weights);
  }
  rounded.error = signal > 0 ? std::sqrt(noise / signal) : 0;
  return rounded;
}

}  // namespace skiff::tools::quantizer
