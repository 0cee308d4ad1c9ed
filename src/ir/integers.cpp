#include "ir/integers.h"

#include <algorithm>
#include <cmath>

namespace skiff {

FixedPointMultiplier FixedPointMultiplier::of(double factor) {
  constexpr double kLargest = (1 << 17) - 1;
  if (std::isnan(factor)) factor = 0;
  int exponent = 0;
  std::frexp(factor, &exponent);
  const int shift = factor == 0 ? kMaxShift : std::clamp(17 - exponent, kMinShift, kMaxShift);
  const double multiplier = std::round(std::ldexp(factor, shift));
  if (std::abs(multiplier) == kLargest + 1 && shift > kMinShift) {
    return {static_cast<int32_t>(multiplier / 2), shift - 1};
  }
  return {static_cast<int32_t>(std::clamp(multiplier, -kLargest, kLargest)), shift};
}

float FixedPointMultiplier::after_early_shift() const {
  return std::ldexp(static_cast<float>(multiplier), early_shift() - shift);
}

int8_t requantize(int32_t sum, FixedPointMultiplier scale, QuantizedBounds bounds) {
  const int shift = scale.shift - scale.early_shift();
  const int64_t product = int64_t{sum >> scale.early_shift()} * scale.multiplier;
  const int64_t odd = product >> shift & 1;
  const int64_t rounded = (product + (int64_t{1} << (shift - 1)) - 1 + odd) >> shift;
  return static_cast<int8_t>(std::clamp<int64_t>(rounded + bounds.zero, bounds.min, bounds.max));
}

}  // namespace skiff
