#include "runtime/precision/input_sample.h"

#include <cmath>
#include <cstring>

#include "base/element_types.h"

namespace skiff {

InputSample::InputSample(const Tensor& input) : dtype_(input.dtype()) {
  // A multiple of every element's size, and of a pixel's three bytes.
  constexpr size_t kStride = 9 * kLine;
  const auto* data = static_cast<const std::byte*>(input.data());
  size_ = std::min(input.bytes(), bytes_.size());
  if (input.bytes() <= bytes_.size()) {
    std::copy_n(data, size_, bytes_.begin());
    return;
  }
  const size_t part = input.bytes() / kParts / sizeof(double) * sizeof(double);
  for (size_t i = 0; i < kParts; ++i) {
    const std::byte* start = data + i * part;
    size_t at = kStride;
    while (at + kLine <= part && std::memcmp(start, start + at, kLine) == 0) at += kStride;
    std::memcpy(&bytes_[i * kLine], at + kLine <= part ? start + at : start, kLine);
  }
}

uint32_t InputSample::kind() const {
  std::array<float, kParts * kLine> values;
  const size_t count = size_ / size_of(dtype_);
  storage::with_type(dtype_, [&]<class T>(T element) {
    for (size_t i = 0; i < count; ++i) {
      std::memcpy(&element, &bytes_[i * sizeof(T)], sizeof(T));
      values[i] = storage::cast<float>(element);
    }
  });
  float magnitude = 0;
  float near = 0;  // the differences between neighbours
  float far = 0;   // and between elements that have nothing to do with each other
  for (size_t i = 0; i + 1 < count / 2; ++i) {
    magnitude += std::fabs(values[i]) + std::fabs(values[count - 1 - i]);
    near += std::fabs(values[i] - values[i + 1]);
    far += std::fabs(values[i] - values[count - 1 - i]);
  }
  if (count < 4 && count > 0) magnitude = std::fabs(values[0]) * static_cast<float>(count);
  if (!std::isnormal(magnitude)) return kEmpty;
  const Texture texture = near == 0 ? kFlat : near < 0.75F * far ? kSmooth : kNoisy;
  // Steps of four. Values that were normalised lie near 1, in the middle of a step.
  const int scale = (std::ilogb(magnitude / static_cast<float>(count)) + 257) / 2;
  return kTextures * scale + texture;
}

}  // namespace skiff
