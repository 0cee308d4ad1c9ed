#include "formats/native/narrow_weights.h"

#include <cmath>
#include <limits>

#include "base/half.h"

namespace skiff::native {
namespace {

/// Calls visit(position, channel) for every element.
template <class Visitor>
void for_each_weight(const Shape& shape, int axis, const Visitor& visit) {
  const int64_t elements = shape.elements();
  const int64_t channels = shape[axis];
  const int64_t run = shape.slice(axis + 1, shape.rank()).elements();
  for (int64_t at = 0; at < elements;) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (const int64_t end = at + run; at < end; ++at) visit(at, channel);
    }
  }
}

/// For float16 a power of two, which loses nothing, and brings the largest weight just under 2^15.
float scale_for(float largest, DType dtype) {
  int exponent = 0;
  std::frexp(largest, &exponent);
  const float scale = dtype == DType::kInt8 ? largest / INT8_MAX : std::ldexp(1.0F, exponent - 15);
  return std::max(scale, std::numeric_limits<float>::min());
}

}  // namespace

std::optional<NarrowWeights> narrow_weights(const Tensor& weights, int axis, DType dtype) {
  const Shape& shape = weights.shape();
  const std::span<const float> wide = weights.values<float>();
  if (!std::all_of(wide.begin(), wide.end(), [](float value) { return std::isfinite(value); })) {
    return std::nullopt;
  }
  NarrowWeights narrow{{dtype, shape}, Tensor::zeros(DType::kFloat32, {shape[axis]}), axis};
  const std::span<float> scales = narrow.scales.values<float>();
  for_each_weight(shape, axis, [&](int64_t at, int64_t channel) {
    scales[channel] = std::max(scales[channel], std::abs(wide[at]));
  });
  for (float& scale : scales) scale = scale_for(scale, dtype);
  void* elements = narrow.elements.data();
  for_each_weight(shape, axis, [&](int64_t at, int64_t channel) {
    const float scaled = wide[at] / scales[channel];
    if (dtype == DType::kInt8) {
      static_cast<int8_t*>(elements)[at] = static_cast<int8_t>(std::nearbyint(scaled));
    } else {
      static_cast<uint16_t*>(elements)[at] = float_to_half(scaled);
    }
  });
  return narrow;
}

Tensor widen_weights(const NarrowWeights& narrow) {
  const Shape& shape = narrow.elements.shape();
  Tensor weights(DType::kFloat32, shape);
  float* wide = weights.values<float>().data();
  const float* scales = narrow.scales.values<float>().data();
  const void* elements = narrow.elements.data();
  const bool is_int8 = narrow.elements.dtype() == DType::kInt8;
  for_each_weight(shape, narrow.axis, [&](int64_t at, int64_t channel) {
    wide[at] =
        scales[channel] * (is_int8 ? static_cast<float>(static_cast<const int8_t*>(elements)[at])
                                   : half_to_float(static_cast<const uint16_t*>(elements)[at]));
  });
  return weights;
}

}  // namespace skiff::native
